#include "shim/decode/decoders.h"

namespace cudawatch::decode {
namespace {

constexpr uint64_t usual_pitch = 512;

uint64_t bits_per_element(CUarray_format format, unsigned channels) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1 ... CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1 ... CU_AD_FORMAT_SNORM_INT16X4:
      return 16 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
      return 32 * channels;
    case CU_AD_FORMAT_BC1_UNORM:
    case CU_AD_FORMAT_BC1_UNORM_SRGB:
    case CU_AD_FORMAT_BC4_UNORM:
    case CU_AD_FORMAT_BC4_SNORM:
      return 4;
    case CU_AD_FORMAT_BC2_UNORM ... CU_AD_FORMAT_BC3_UNORM_SRGB:
    case CU_AD_FORMAT_BC5_UNORM ... CU_AD_FORMAT_BC7_UNORM_SRGB:
      return 8;
    case CU_AD_FORMAT_NV12:
      return 12;
    default:
      return 8 * channels;
  }
}

// The driver does not say how much an array takes, so this is the size of its elements, without padding.
uint64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR* array, unsigned levels) {
  // These two get their memory later, from cuMemCreate.
  if (array == nullptr || (array->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
  const bool has_layers = (array->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  uint64_t elements = 0;
  for (unsigned level = 0; level < std::clamp(levels, 1U, 32U); ++level) {
    const auto extent = [&](uint64_t full, bool halves) {
      return std::max<uint64_t>(halves ? full >> level : full, 1);
    };
    elements += extent(array->Width, true) * extent(array->Height, true) * extent(array->Depth, !has_layers);
  }
  return elements * bits_per_element(array->Format, array->NumChannels) / 8;
}

}  // namespace

event::Allocate allocate_rows(const cuMemAllocPitch_v2_params& p) {
  uint64_t bytes = 0;
  if (__builtin_mul_overflow(round_up(p.WidthInBytes, usual_pitch), p.Height, &bytes))
    bytes = p.WidthInBytes * p.Height;
  return {.kind = Kind::pitched,
          .created = p.pPitch != nullptr ? p.dptr : nullptr,
          .bytes = bytes,
          .pitch = p.pPitch,
          .row_bytes = p.WidthInBytes,
          .rows = p.Height};
}

event::Allocate allocate_array(void* created, const CUDA_ARRAY_DESCRIPTOR* array) {
  if (array == nullptr) return allocate_array(created, nullptr, 1);
  const CUDA_ARRAY3D_DESCRIPTOR flat{array->Width, array->Height, 0, array->Format, array->NumChannels, 0};
  return allocate_array(created, &flat, 1);
}

event::Allocate allocate_array(void* created, const CUDA_ARRAY3D_DESCRIPTOR* array, unsigned levels) {
  return {.kind = Kind::array, .created = created, .bytes = array_bytes(array, levels), .is_handle = true};
}

std::optional<event::Allocate> allocate_virtual(const cuMemCreate_params& p) {
  if (p.prop == nullptr) return std::nullopt;
  const bool on_device = p.prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  return event::Allocate{.kind = on_device ? Kind::virtual_memory : Kind::pinned,
                         .created = p.handle,
                         .bytes = p.size,
                         .device = on_device ? std::optional(p.prop->location.id) : std::nullopt,
                         .is_handle = true};
}

std::optional<event::GetPool> get_pool(const CUmemoryPool* found, const CUmemLocation* where,
                                       CUmemAllocationType type) {
  if (where == nullptr) return std::nullopt;
  const bool on_device = where->type == CU_MEM_LOCATION_TYPE_DEVICE;
  const Kind kind = type != CU_MEM_ALLOCATION_TYPE_PINNED ? Kind::managed : on_device ? Kind::pooled : Kind::pinned;
  return event::GetPool{found, {kind, on_device ? std::optional(where->id) : std::nullopt}};
}

std::optional<event::GetPool> create_pool(const cuMemPoolCreate_params& p) {
  if (p.poolProps == nullptr) return std::nullopt;
  return get_pool(p.pool, &p.poolProps->location, p.poolProps->allocType);
}

event::CreateTexture create_texture(const CUDA_RESOURCE_DESC* resource) {
  if (resource != nullptr && resource->resType == CU_RESOURCE_TYPE_LINEAR) return {resource->res.linear.devPtr};
  if (resource != nullptr && resource->resType == CU_RESOURCE_TYPE_PITCH2D) return {resource->res.pitch2D.devPtr};
  return {0};
}

}  // namespace cudawatch::decode
