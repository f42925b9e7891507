#pragma once
// The calls that CUDA 12's headers lack, with CUPTI's ids and parameter structs for them. A library built with those
// headers still meets programs and drivers of CUDA 13, and must follow the same calls. Only cuda.h includes this.
// NOLINTBEGIN(readability-identifier-naming)
#include <cstdint>

#if CUDA_VERSION < 12090
enum CUlogLevel { CU_LOG_LEVEL_ERROR, CU_LOG_LEVEL_WARNING };
using CUlogsCallbackHandle = struct CUlogsCallbackEntry_st*;
using CUlogsCallback = void (*)(void* data, CUlogLevel level, char* message, size_t length);
using CUlogIterator = unsigned;

extern "C" CUresult cuLogsRegisterCallback(CUlogsCallback, void*, CUlogsCallbackHandle*);
struct cuLogsRegisterCallback_params {
  CUlogsCallback callbackFunc;
  void* userData;
  CUlogsCallbackHandle* callback_out;
};

extern "C" CUresult cuLogsCurrent(CUlogIterator*, unsigned);
struct cuLogsCurrent_params {
  CUlogIterator* iterator_out;
  unsigned flags;
};

// Macros, since the later releases of CUPTI 12.8 do have these two enumerators.
#define CUPTI_DRIVER_TRACE_CBID_cuLogsRegisterCallback 763
#define CUPTI_DRIVER_TRACE_CBID_cuLogsCurrent 765
#endif

#if CUDA_VERSION < 13000
extern "C" CUresult cuMemcpyBatchAsync_v2(CUdeviceptr*, CUdeviceptr*, size_t*, size_t, CUmemcpyAttributes*, size_t*,
                                          size_t, CUstream);
struct cuMemcpyBatchAsync_v2_params {
  CUdeviceptr* dsts;
  CUdeviceptr* srcs;
  size_t* sizes;
  size_t count;
  CUmemcpyAttributes* attrs;
  size_t* attrsIdxs;
  size_t numAttrs;
  CUstream hStream;
};

extern "C" CUresult cuMemcpy3DBatchAsync_v2(size_t, CUDA_MEMCPY3D_BATCH_OP*, unsigned long long, CUstream);
struct cuMemcpy3DBatchAsync_v2_params {
  size_t numOps;
  CUDA_MEMCPY3D_BATCH_OP* opList;
  unsigned long long flags;
  CUstream hStream;
};

extern "C" CUresult cuCtxSynchronize_v2(CUcontext);
struct cuCtxSynchronize_v2_params {
  CUcontext ctx;
};

extern "C" CUresult cuMemGetDefaultMemPool(CUmemoryPool*, CUmemLocation*, CUmemAllocationType);
struct cuMemGetDefaultMemPool_params {
  CUmemoryPool* pool_out;
  CUmemLocation* location;
  CUmemAllocationType type;
};

extern "C" CUresult cuMemGetMemPool(CUmemoryPool*, CUmemLocation*, CUmemAllocationType);
struct cuMemGetMemPool_params {
  CUmemoryPool* pool;
  CUmemLocation* location;
  CUmemAllocationType type;
};

constexpr uint32_t CUPTI_DRIVER_TRACE_CBID_cuMemcpyBatchAsync_v2 = 796;
constexpr uint32_t CUPTI_DRIVER_TRACE_CBID_cuMemcpyBatchAsync_v2_ptsz = 797;
constexpr uint32_t CUPTI_DRIVER_TRACE_CBID_cuMemcpy3DBatchAsync_v2 = 798;
constexpr uint32_t CUPTI_DRIVER_TRACE_CBID_cuMemcpy3DBatchAsync_v2_ptsz = 799;
constexpr uint32_t CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize_v2 = 800;
constexpr uint32_t CUPTI_DRIVER_TRACE_CBID_cuMemGetDefaultMemPool = 801;
constexpr uint32_t CUPTI_DRIVER_TRACE_CBID_cuMemGetMemPool = 802;

#endif
// NOLINTEND(readability-identifier-naming)
