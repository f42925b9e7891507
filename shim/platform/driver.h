#pragma once
// The driver calls that cudawatch makes for itself. They go straight to libcuda, and are not counted.
#include "shim/platform/cuda.h"

#define CUDAWATCH_OWN_CALLS(X)                   \
  X(cuCoredumpSetAttributeGlobal)                \
  X(cuCtxFromGreenCtx)                           \
  X(cuCtxGetCurrent)                             \
  X(cuCtxGetDevice)                              \
  X(cuCtxPopCurrent_v2)                          \
  X(cuCtxPushCurrent_v2)                         \
  X(cuCtxRecordEvent)                            \
  X(cuCtxSynchronize)                            \
  X(cuDeviceGetAttribute)                        \
  X(cuDeviceGetDefaultMemPool)                   \
  X(cuDeviceGetMemPool)                          \
  X(cuDeviceGetName)                             \
  X(cuDeviceGetUuid_v2)                          \
  X(cuDevicePrimaryCtxGetState)                  \
  X(cuDeviceTotalMem_v2)                         \
  X(cuDriverGetVersion)                          \
  X(cuEventCreate)                               \
  X(cuEventDestroy_v2)                           \
  X(cuEventQuery)                                \
  X(cuEventRecord)                               \
  X(cuFuncGetAttribute)                          \
  X(cuFuncGetName)                               \
  X(cuFuncGetParamCount)                         \
  X(cuFuncGetParamInfo)                          \
  X(cuGetErrorName)                              \
  X(cuGraphAddBatchMemOpNode)                    \
  X(cuGraphAddDependencies_v2)                   \
  X(cuGraphChildGraphNodeGetGraph)               \
  X(cuGraphDestroyNode)                          \
  X(cuGraphGetNodes)                             \
  X(cuGraphKernelNodeGetParams_v2)               \
  X(cuGraphMemAllocNodeGetParams)                \
  X(cuGraphMemFreeNodeGetParams)                 \
  X(cuGraphNodeFindInClone)                      \
  X(cuGraphNodeGetDependencies_v2)               \
  X(cuGraphNodeGetType)                          \
  X(cuKernelGetFunction)                         \
  X(cuKernelGetName)                             \
  X(cuLaunchKernel)                              \
  X(cuLogsRegisterCallback)                      \
  X(cuMemAddressFree)                            \
  X(cuMemAddressReserve)                         \
  X(cuMemAllocFromPoolAsync)                     \
  X(cuMemAlloc_v2)                               \
  X(cuMemCreate)                                 \
  X(cuMemExportToShareableHandle)                \
  X(cuMemFreeAsync)                              \
  X(cuMemFree_v2)                                \
  X(cuMemGetAllocationGranularity)               \
  X(cuMemGetInfo_v2)                             \
  X(cuMemHostGetDevicePointer_v2)                \
  X(cuMemHostRegister_v2)                        \
  X(cuMemHostUnregister)                         \
  X(cuMemImportFromShareableHandle)              \
  X(cuMemMap)                                    \
  X(cuMemPoolCreate)                             \
  X(cuMemPoolDestroy)                            \
  X(cuMemPoolGetAttribute)                       \
  X(cuMemPoolSetAttribute)                       \
  X(cuMemRelease)                                \
  X(cuMemSetAccess)                              \
  X(cuMemUnmap)                                  \
  X(cuMemcpyDtoDAsync_v2)                        \
  X(cuMemcpyDtoHAsync_v2)                        \
  X(cuMemsetD16Async)                            \
  X(cuMemsetD8Async)                             \
  X(cuModuleGetFunction)                         \
  X(cuModuleLoadData)                            \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
  X(cuPointerGetAttributes)                      \
  X(cuStreamCreate)                              \
  X(cuStreamGetCaptureInfo_v3)                   \
  X(cuStreamGetCtx_v2)                           \
  X(cuStreamIsCapturing)                         \
  X(cuStreamQuery)                               \
  X(cuStreamSynchronize)                         \
  X(cuStreamWriteValue32_v2)                     \
  X(cuThreadExchangeStreamCaptureMode)

namespace cudawatch {

// One of the driver's functions. If this driver is too old to have it, it fails with CUDA_ERROR_NOT_FOUND.
template <class Function>
struct DriverFunction;

template <class... Parameters>
struct DriverFunction<CUresult(Parameters...)> {
  CUresult operator()(Parameters... arguments) const {
    const auto function = reinterpret_cast<CUresult (*)(Parameters...)>(__atomic_load_n(&address, __ATOMIC_RELAXED));
    return function != nullptr ? function(arguments...) : CUDA_ERROR_NOT_FOUND;
  }

  void* address = nullptr;
};

struct Driver {
#define X(name) DriverFunction<decltype(::name)> name;
  CUDAWATCH_OWN_CALLS(X)
#undef X
};

// Filled before the first call is decoded, since looking up a symbol later could wait for the loader's lock.
extern Driver driver;
void find_driver_functions();

// Makes a context current for a scope.
class InContext {
 public:
  explicit InContext(CUcontext context) : pushed_(driver.cuCtxPushCurrent_v2(context) == CUDA_SUCCESS) {}
  ~InContext() {
    CUcontext popped = nullptr;
    if (pushed_) driver.cuCtxPopCurrent_v2(&popped);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

  explicit operator bool() const { return pushed_; }

 private:
  bool pushed_;
};

inline CUcontext current_context() {
  CUcontext handle = nullptr;
  driver.cuCtxGetCurrent(&handle);
  return handle;
}

inline int attribute_of(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  driver.cuDeviceGetAttribute(&value, which, device);
  return value;
}

// Keeps our own calls, for a scope, from breaking a stream capture on any thread.
class RelaxedCapture {
 public:
  RelaxedCapture() : exchanged_(driver.cuThreadExchangeStreamCaptureMode(&mode_) == CUDA_SUCCESS) {}
  ~RelaxedCapture() {
    if (exchanged_) driver.cuThreadExchangeStreamCaptureMode(&mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool exchanged_;
};

}  // namespace cudawatch
