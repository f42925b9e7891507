#pragma once
#include "core/model/model.h"
#include "core/rules/copy_arguments.h"
#include "shim/track/call.h"

namespace cudawatch {

// Where a pointer leads: `any` for managed memory, and empty for nothing that can be read.
std::optional<Space> space_of(uint64_t pointer);

// Copies and memsets that were refused for their direction or a pitch.
class CopyArguments {
 public:
  explicit CopyArguments(const Model& model) : model_(model) {}

  // Under a runtime call the runtime has the last word, since it may try another way.
  void after(Call& call, const event::Copy& copy) const {
    if (!call.succeeded() && !call.thread.is_in_runtime_call()) examine(call, copy);
  }
  void after(Call& call, const event::RuntimeFailure& failure) const {
    if (failure.copy != nullptr) examine(call, *failure.copy);
  }

 private:
  void examine(Call& call, const event::Copy& copy) const;
  void examine(Call& call, const event::RefusedCopy& copy) const;
  rules::CopySide side_of(const std::optional<event::Range>& range, Space said) const;

  const Model& model_;
};

}  // namespace cudawatch
