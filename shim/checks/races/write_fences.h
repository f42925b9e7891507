#pragma once
#include <map>

#include "core/model/vector_clock.h"
#include "shim/platform/driver.h"
#include "shim/track/context.h"

namespace cudawatch {

// An event of ours behind each stream's latest write. It can be asked whatever has become of the stream, which may be
// destroyed or capturing by then. One thread at a time may use it.
class WriteFences {
 public:
  enum class State { ahead, passed, lost };

  void put(const StreamRef& place, CUstream stream, uint64_t step) {
    Fence& fence = fences_[place.stream->log.id];
    fence.context = place.context->serial;
    fence.step = std::max(fence.step, step);
    fence.is_lost =
        current_context() != place.context->handle ||
        (fence.event == nullptr && driver.cuEventCreate(&fence.event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) ||
        driver.cuEventRecord(fence.event, stream) != CUDA_SUCCESS;
  }

  // The host has given up waiting for it, and will not wait again until it has been passed.
  void note_stalled(const StreamPoint& write) { fences_[write.stream].is_stalled = true; }

  State state_of(const StreamPoint& write) {
    const auto fence = fences_.find(write.stream);
    if (fence == fences_.end() || fence->second.step < write.step) return State::ahead;
    if (fence->second.is_lost) return State::lost;
    const CUresult result = driver.cuEventQuery(fence->second.event);
    if (result == CUDA_SUCCESS) fence->second.is_stalled = false;
    if (result == CUDA_ERROR_NOT_READY && !fence->second.is_stalled) return State::ahead;
    return result == CUDA_SUCCESS ? State::passed : State::lost;
  }

  // Its events go with it.
  void remove_context(uint32_t context) {
    std::erase_if(fences_, [&](const auto& each) { return each.second.context == context; });
  }

 private:
  struct Fence {
    CUevent event = nullptr;
    uint32_t context = 0;
    uint64_t step = 0;
    bool is_lost = false;
    bool is_stalled = false;
  };

  std::map<uint64_t, Fence> fences_;  // by StreamLog::id
};

}  // namespace cudawatch
