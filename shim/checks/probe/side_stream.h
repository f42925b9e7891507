#pragma once
#include "shim/checks/probe/once.h"
#include "shim/platform/driver.h"

namespace cudawatch {

// A stream of our own, which waits for none of the program's. It goes with its context, which must be current.
class SideStream {
 public:
  // Calls queue(stream), and waits for what it queued.
  template <class Queue>
  CUresult run(Queue queue) {
    const CUresult created = created_.get([&] { return driver.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING); });
    if (created != CUDA_SUCCESS) return created;
    const CUresult result = queue(stream_);
    return result != CUDA_SUCCESS ? result : driver.cuStreamSynchronize(stream_);
  }

 private:
  Once created_;
  CUstream stream_ = nullptr;
};

}  // namespace cudawatch
