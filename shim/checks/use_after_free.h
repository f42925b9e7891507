#pragma once
#include "core/model/model.h"
#include "core/rules/use_after_free.h"
#include "shim/track/call.h"

namespace cudawatch {

class Guards;

// Pointers into freed buffers among a kernel's arguments, and the failures that follow from a use after a reset.
class UseAfterFree {
 public:
  // `guards` may be null.
  UseAfterFree(Model& model, const Guards* guards) : model_(model), guards_(guards) {}

  void before(Call& call, const event::Launch& launch);
  void before(Call& call, const event::LaunchGraph& launch);
  void after(Call& call, const event::Free& free) const;
  void after(Call& call, const event::Failure& failure) const;

  // Told of each finding about a use of `buffer`.
  void note_use(const Buffer& buffer, FindingLog::Handle finding) {
    if (buffer.went_with_its_context()) use_after_reset_ = finding;
  }

  // The freed buffer that `pointer` is in, once it is certain that nothing else has come to be at that address.
  std::optional<Buffer> freed_buffer_at(uint64_t pointer) const;

 private:
  // `graph_stack` is that of the replay, if the launch is part of a graph.
  void check(const Launch& launch, CUstream stream, std::optional<StackId> graph_stack);
  void check(const Launch& launch, CUstream stream, std::optional<StackId> graph_stack, rules::FreedPointer stale);

  Model& model_;
  const Guards* guards_;
  std::atomic<FindingLog::Handle> use_after_reset_ = nullptr;
};

}  // namespace cudawatch
