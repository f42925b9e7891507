#include "shim/checks/probe/probe_kernel.h"

#include <sys/mman.h>

#include "shim/platform/driver.h"

namespace cudawatch {

ProbeKernel::~ProbeKernel() {
  if (results_ != nullptr) munmap(results_, bytes_);
}

CUresult ProbeKernel::load() {
  return loaded_.get([&] { return prepare(); });
}

CUresult ProbeKernel::prepare() {
  CUmodule module = nullptr;
  CUresult result = driver.cuModuleLoadData(&module, ptx_.c_str());
  if (result == CUDA_SUCCESS) result = driver.cuModuleGetFunction(&function_, module, name_);
  if (result != CUDA_SUCCESS) return result;

  // Memory of our own outlives the context, and being shared it is not moved by a fork.
  void* memory = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  results_ = memory;
  result = driver.cuMemHostRegister_v2(results_, bytes_, CU_MEMHOSTREGISTER_DEVICEMAP);
  return result != CUDA_SUCCESS ? result : driver.cuMemHostGetDevicePointer_v2(&results_on_device_, results_, 0);
}

void ProbeKernel::unload() {
  if (results_on_device_ != 0) driver.cuMemHostUnregister(results_);
}

CUresult ProbeKernel::launch(CUstream stream, unsigned blocks, unsigned threads, void* job) const {
  return driver.cuLaunchKernel(function_, blocks, 1, 1, threads, 1, 1, 0, stream, &job, nullptr);
}

}  // namespace cudawatch
