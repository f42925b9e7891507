#pragma once
#include "core/model/model.h"
#include "core/rules/use_after_free.h"
#include "shim/track/call.h"

namespace cudawatch {

class Guards;

// Pointers into freed buffers among a kernel's arguments.
class UseAfterFree {
 public:
  // `guards` may be null.
  UseAfterFree(Model& model, const Guards* guards) : model_(model), guards_(guards) {}

  void before(Call& call, const event::Launch& launch);
  void before(Call& call, const event::LaunchGraph& launch);

  // The freed buffer that `pointer` is in, once it is certain that nothing else has come to be at that address.
  std::optional<Buffer> freed_buffer_at(uint64_t pointer) const;

 private:
  // `graph_stack` is that of the replay, if the launch is part of a graph.
  void check(const Launch& launch, CUstream stream, std::optional<StackId> graph_stack);
  void check(const Launch& launch, CUstream stream, std::optional<StackId> graph_stack, rules::FreedPointer stale);

  Model& model_;
  const Guards* guards_;
};

}  // namespace cudawatch
