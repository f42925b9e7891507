#pragma once
#include <sys/mman.h>

#include "shim/platform/driver.h"

namespace cudawatch {

// Host memory that the GPU writes marks to. It is our own rather than the driver's, so that it can still be read after
// its context is gone.
class CounterPage {
 public:
  explicit CounterPage(size_t bytes) : bytes_(bytes) {}
  CounterPage(const CounterPage&) = delete;
  CounterPage& operator=(const CounterPage&) = delete;
  ~CounterPage() {
    if (on_host_ != nullptr && has_lost_context) munmap(on_host_, bytes_);
  }

  CUresult map(CUcontext context) {
    const RelaxedCapture relaxed;
    const InContext current(context);
    if (!current) return CUDA_ERROR_INVALID_CONTEXT;
    void* page = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    // Copy-on-write after a fork would part our view of the page from the GPU's.
    madvise(page, bytes_, MADV_DONTFORK);
    if (const CUresult refused = driver.cuMemHostRegister_v2(page, bytes_, CU_MEMHOSTREGISTER_DEVICEMAP)) {
      munmap(page, bytes_);
      return refused;
    }
    on_host_ = static_cast<char*>(page);
    return driver.cuMemHostGetDevicePointer_v2(&on_device_, page, 0);
  }

  uint32_t* on_host(size_t offset) const { return reinterpret_cast<uint32_t*>(on_host_ + offset); }
  CUdeviceptr on_device(size_t offset) const { return on_device_ + offset; }

  bool has_lost_context = false;  // until then the GPU may write to it

 private:
  const size_t bytes_;
  char* on_host_ = nullptr;
  CUdeviceptr on_device_ = 0;
};

}  // namespace cudawatch
