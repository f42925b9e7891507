// Allocations, pools, copies and memsets.
#include <iterator>

#include "tests/sim/runtime/call.h"

namespace cudart {
namespace {

// The runtime refuses it without asking the driver.
constexpr auto bad_pitch = static_cast<CUresult>(cudaErrorInvalidPitchValue);

CUdeviceptr* result_at(void** pointer) { return reinterpret_cast<CUdeviceptr*>(pointer); }

CUresult nothing(void** pointer) {
  *pointer = nullptr;
  return CUDA_SUCCESS;
}

CUDA_ARRAY3D_DESCRIPTOR array_shape(const cudaChannelFormatDesc& format, cudaExtent extent, unsigned flags) {
  const unsigned channels = format.w ? 4 : format.y ? 2 : 1;
  CUarray_format element = format.f == cudaChannelFormatKindFloat ? CU_AD_FORMAT_FLOAT : CU_AD_FORMAT_UNSIGNED_INT32;
  if (format.x == 8) element = CU_AD_FORMAT_UNSIGNED_INT8;
  if (format.x == 16) element = CU_AD_FORMAT_UNSIGNED_INT16;
  return {extent.width, extent.height, extent.depth, element, channels, flags};
}

CUmemorytype source_type(cudaMemcpyKind kind) {
  if (kind == cudaMemcpyDefault) return CU_MEMORYTYPE_UNIFIED;
  return kind == cudaMemcpyHostToDevice || kind == cudaMemcpyHostToHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

CUmemorytype target_type(cudaMemcpyKind kind) {
  if (kind == cudaMemcpyDefault) return CU_MEMORYTYPE_UNIFIED;
  return kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyHostToHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

template <class Copy>
Copy pitched_copy(void* to, size_t to_pitch, const void* from, size_t from_pitch, cudaMemcpyKind kind) {
  Copy copy{.srcMemoryType = source_type(kind),
            .srcPitch = from_pitch,
            .dstMemoryType = target_type(kind),
            .dstPitch = to_pitch};
  if (copy.srcMemoryType == CU_MEMORYTYPE_HOST) {
    copy.srcHost = from;
  } else {
    copy.srcDevice = address_of(from);
  }
  if (copy.dstMemoryType == CU_MEMORYTYPE_HOST) {
    copy.dstHost = to;
  } else {
    copy.dstDevice = address_of(to);
  }
  return copy;
}

template <class Parameters>
CUDA_MEMCPY2D copy_2d(const Parameters& p) {
  auto copy = pitched_copy<CUDA_MEMCPY2D>(p.dst, p.dpitch, p.src, p.spitch, p.kind);
  copy.WidthInBytes = p.width;
  copy.Height = p.height;
  return copy;
}

// Between pitched pointers only: arrays are not simulated here.
CUDA_MEMCPY3D copy_3d(const cudaMemcpy3DParms& p) {
  auto copy = pitched_copy<CUDA_MEMCPY3D>(p.dstPtr.ptr, p.dstPtr.pitch, p.srcPtr.ptr, p.srcPtr.pitch, p.kind);
  copy.srcXInBytes = p.srcPos.x;
  copy.srcY = p.srcPos.y;
  copy.srcZ = p.srcPos.z;
  copy.srcHeight = p.srcPtr.ysize;
  copy.dstXInBytes = p.dstPos.x;
  copy.dstY = p.dstPos.y;
  copy.dstZ = p.dstPos.z;
  copy.dstHeight = p.dstPtr.ysize;
  copy.WidthInBytes = p.extent.width;
  copy.Height = p.extent.height;
  copy.Depth = p.extent.depth;
  return copy;
}

}  // namespace

CUresult serve(const cudaMalloc_v3020_params& p) {
  return p.size == 0 ? nothing(p.devPtr) : DRIVER(cuMemAlloc)(result_at(p.devPtr), p.size);
}

CUresult serve(const cudaMallocPitch_v3020_params& p) {
  return DRIVER(cuMemAllocPitch)(result_at(p.devPtr), p.pitch, p.width, p.height, 4);
}

CUresult serve(const cudaMalloc3D_v3020_params& p) {
  cudaPitchedPtr& result = *p.pitchedDevPtr = {nullptr, 0, p.extent.width, p.extent.height};
  return serve(
      cudaMallocPitch_v3020_params{&result.ptr, &result.pitch, p.extent.width, p.extent.height * p.extent.depth});
}

CUresult serve(const cudaMallocManaged_v6000_params& p) {
  return p.size == 0 ? nothing(p.devPtr) : DRIVER(cuMemAllocManaged)(result_at(p.devPtr), p.size, p.flags);
}

CUresult serve(const cudaFree_v3020_params& p) { return DRIVER(cuMemFree)(address_of(p.devPtr)); }
CUresult serve(const cudaMemGetInfo_v3020_params& p) { return DRIVER(cuMemGetInfo)(p.free, p.total); }
CUresult serve(const cudaMallocHost_v3020_params& p) { return DRIVER(cuMemHostAlloc)(p.ptr, p.size, 0); }
CUresult serve(const cudaHostAlloc_v3020_params& p) { return DRIVER(cuMemHostAlloc)(p.pHost, p.size, p.flags); }
CUresult serve(const cudaFreeHost_v3020_params& p) { return DRIVER(cuMemFreeHost)(p.ptr); }
CUresult serve(const cudaHostRegister_v4000_params& p) { return DRIVER(cuMemHostRegister)(p.ptr, p.size, p.flags); }
CUresult serve(const cudaHostUnregister_v4000_params& p) { return DRIVER(cuMemHostUnregister)(p.ptr); }

CUresult serve(const cudaIpcGetMemHandle_v4010_params& p) {
  return DRIVER(cuIpcGetMemHandle)(reinterpret_cast<CUipcMemHandle*>(p.handle), address_of(p.devPtr));
}

CUresult serve(const cudaPointerGetAttributes_v4000_params& p) {
  cudaPointerAttributes& result = *p.attributes = {};
  unsigned managed = 0;
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                 CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
                                 CU_POINTER_ATTRIBUTE_IS_MANAGED};
  void* answers[] = {&result.type, &result.device, &result.devicePointer, &result.hostPointer, &managed};
  const CUresult status = DRIVER(cuPointerGetAttributes)(std::size(asked), asked, answers, address_of(p.ptr));
  if (managed) result.type = cudaMemoryTypeManaged;
  return status;
}

CUresult serve(const cudaMalloc3DArray_v3020_params& p) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = array_shape(*p.desc, p.extent, p.flags);
  return DRIVER(cuArray3DCreate)(reinterpret_cast<CUarray*>(p.array), &shape);
}

CUresult serve(const cudaMallocArray_v3020_params& p) {
  return serve(cudaMalloc3DArray_v3020_params{p.array, p.desc, {p.width, p.height, 0}, p.flags});
}

CUresult serve(const cudaMallocMipmappedArray_v5000_params& p) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = array_shape(*p.desc, p.extent, p.flags);
  return DRIVER(cuMipmappedArrayCreate)(reinterpret_cast<CUmipmappedArray*>(p.mipmappedArray), &shape, p.numLevels);
}

CUresult serve(const cudaFreeArray_v3020_params& p) {
  return p.array ? DRIVER(cuArrayDestroy)(reinterpret_cast<CUarray>(p.array)) : CUDA_SUCCESS;
}

CUresult serve(const cudaFreeMipmappedArray_v5000_params& p) {
  return DRIVER(cuMipmappedArrayDestroy)(reinterpret_cast<CUmipmappedArray>(p.mipmappedArray));
}

// Like the real runtime, this tries the driver first and sets up a context only when told that there is none.
CUresult serve_bare(const cudaMallocAsync_v11020_params& p) {
  const auto allocate = DRIVER(cuMemAllocAsync);
  const CUresult first = allocate(result_at(p.devPtr), p.size, p.hStream);
  if (first != CUDA_ERROR_INVALID_CONTEXT && first != CUDA_ERROR_CONTEXT_IS_DESTROYED) return first;
  if (const CUresult failed = bind_context()) return failed;
  return allocate(result_at(p.devPtr), p.size, p.hStream);
}

CUresult serve(const cudaMallocFromPoolAsync_v11020_params& p) {
  return DRIVER(cuMemAllocFromPoolAsync)(result_at(p.ptr), p.size, p.memPool, p.stream);
}

CUresult serve(const cudaFreeAsync_v11020_params& p) { return DRIVER(cuMemFreeAsync)(address_of(p.devPtr), p.hStream); }
CUresult serve(const cudaDeviceGetDefaultMemPool_v11020_params& p) {
  return DRIVER(cuDeviceGetDefaultMemPool)(p.memPool, p.device);
}
CUresult serve(const cudaMemPoolDestroy_v11020_params& p) { return DRIVER(cuMemPoolDestroy)(p.memPool); }
CUresult serve(const cudaMemPoolTrimTo_v11020_params& p) {
  return DRIVER(cuMemPoolTrimTo)(p.memPool, p.minBytesToKeep);
}

CUresult serve(const cudaMemPoolCreate_v11020_params& p) {
  return DRIVER(cuMemPoolCreate)(p.memPool, reinterpret_cast<const CUmemPoolProps*>(p.poolProps));
}

CUresult serve(const cudaMemPoolSetAttribute_v11020_params& p) {
  return DRIVER(cuMemPoolSetAttribute)(p.memPool, static_cast<CUmemPool_attribute>(p.attr), p.value);
}

CUresult serve(const cudaMemPoolGetAttribute_v11020_params& p) {
  return DRIVER(cuMemPoolGetAttribute)(p.memPool, static_cast<CUmemPool_attribute>(p.attr), p.value);
}

CUresult serve(const cudaMemcpy_v3020_params& p) {
  switch (p.kind) {
    case cudaMemcpyHostToDevice:
      return DRIVER(cuMemcpyHtoD)(address_of(p.dst), p.src, p.count);
    case cudaMemcpyDeviceToHost:
      return DRIVER(cuMemcpyDtoH)(p.dst, address_of(p.src), p.count);
    case cudaMemcpyDeviceToDevice:
      return DRIVER(cuMemcpyDtoD)(address_of(p.dst), address_of(p.src), p.count);
    default:
      return DRIVER(cuMemcpy)(address_of(p.dst), address_of(p.src), p.count);
  }
}

CUresult serve(const cudaMemcpyAsync_v3020_params& p) {
  switch (p.kind) {
    case cudaMemcpyHostToDevice:
      return DRIVER(cuMemcpyHtoDAsync)(address_of(p.dst), p.src, p.count, p.stream);
    case cudaMemcpyDeviceToHost:
      return DRIVER(cuMemcpyDtoHAsync)(p.dst, address_of(p.src), p.count, p.stream);
    case cudaMemcpyDeviceToDevice:
      return DRIVER(cuMemcpyDtoDAsync)(address_of(p.dst), address_of(p.src), p.count, p.stream);
    default:
      return DRIVER(cuMemcpyAsync)(address_of(p.dst), address_of(p.src), p.count, p.stream);
  }
}

CUresult serve(const cudaMemcpy2D_v3020_params& p) {
  if (p.width > p.dpitch || p.width > p.spitch) return bad_pitch;
  const CUDA_MEMCPY2D copy = copy_2d(p);
  return DRIVER(cuMemcpy2DUnaligned)(&copy);
}

CUresult serve(const cudaMemcpy2DAsync_v3020_params& p) {
  if (p.width > p.dpitch || p.width > p.spitch) return bad_pitch;
  const CUDA_MEMCPY2D copy = copy_2d(p);
  return DRIVER(cuMemcpy2DAsync)(&copy, p.stream);
}

CUresult serve(const cudaMemcpy3D_v3020_params& p) {
  const CUDA_MEMCPY3D copy = copy_3d(*p.p);
  return DRIVER(cuMemcpy3D)(&copy);
}

CUresult serve(const cudaMemcpy3DAsync_v3020_params& p) {
  const CUDA_MEMCPY3D copy = copy_3d(*p.p);
  return DRIVER(cuMemcpy3DAsync)(&copy, p.stream);
}

CUresult serve(const cudaMemset_v3020_params& p) { return DRIVER(cuMemsetD8)(address_of(p.devPtr), p.value, p.count); }

CUresult serve(const cudaMemsetAsync_v3020_params& p) {
  return DRIVER(cuMemsetD8Async)(address_of(p.devPtr), p.value, p.count, p.stream);
}

CUresult serve(const cudaMemset2D_v3020_params& p) {
  return DRIVER(cuMemsetD2D8)(address_of(p.devPtr), p.pitch, p.value, p.width, p.height);
}

CUresult serve(const cudaMemset2DAsync_v3020_params& p) {
  return DRIVER(cuMemsetD2D8Async)(address_of(p.devPtr), p.pitch, p.value, p.width, p.height, p.stream);
}

CUresult serve(const cudaMemset3D_v3020_params& p) {
  const cudaPitchedPtr& to = p.pitchedDevPtr;
  const bool whole_slices = p.extent.height == to.ysize;
  const size_t rows = whole_slices ? p.extent.height * p.extent.depth : p.extent.height;
  for (size_t z = 0; z < (whole_slices ? 1 : p.extent.depth); ++z) {
    const CUdeviceptr slice = address_of(to.ptr) + z * to.ysize * to.pitch;
    if (const CUresult failed = DRIVER(cuMemsetD2D8)(slice, to.pitch, p.value, p.extent.width, rows)) return failed;
  }
  return CUDA_SUCCESS;
}

}  // namespace cudart
