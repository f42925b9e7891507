#pragma once
#include <mutex>

#include "shim/platform/driver.h"

namespace cudawatch {

// A stream of our own, which waits for none of the program's. It goes with its context, which must be current.
class SideStream {
 public:
  // Calls queue(stream), and waits for what it queued.
  template <class Queue>
  CUresult run(Queue queue) {
    std::call_once(once_, [&] { created_ = driver.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING); });
    if (created_ != CUDA_SUCCESS) return created_;
    const CUresult result = queue(stream_);
    return result != CUDA_SUCCESS ? result : driver.cuStreamSynchronize(stream_);
  }

 private:
  std::once_flag once_;
  CUresult created_ = CUDA_SUCCESS;
  CUstream stream_ = nullptr;
};

}  // namespace cudawatch
