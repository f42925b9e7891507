#pragma once
#include <string>

#include "shim/checks/probe/once.h"

namespace cudawatch {

// A kernel of ours in one context, and the host memory to which it writes its results.
class ProbeKernel {
 public:
  ProbeKernel(std::string ptx, const char* name, size_t result_bytes)
      : ptx_(std::move(ptx)), name_(name), bytes_(result_bytes) {}
  ~ProbeKernel();
  ProbeKernel(const ProbeKernel&) = delete;
  ProbeKernel& operator=(const ProbeKernel&) = delete;

  // Acts once. Loading can wait for the device, so call it early, before a kernel may be running that waits for the
  // program. The context must be current.
  CUresult load();

  // For a context that is current and about to be destroyed. The results stay readable.
  void unload();

  // `job` is the kernel's one argument.
  CUresult launch(CUstream stream, unsigned blocks, unsigned threads, void* job) const;

  CUfunction function() const { return function_; }
  void* results() const { return results_; }
  CUdeviceptr on_device(const void* result) const {
    return results_on_device_ + (number_of(result) - number_of(results_));
  }

 private:
  CUresult prepare();

  std::string ptx_;
  const char* name_;
  size_t bytes_;
  Once loaded_;
  CUfunction function_ = nullptr;
  void* results_ = nullptr;
  CUdeviceptr results_on_device_ = 0;
};

}  // namespace cudawatch
