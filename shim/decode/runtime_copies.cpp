#include "shim/decode/runtime.h"
#include "shim/decode/runtime_parameters.h"

namespace cudawatch::decode {
namespace {

event::RefusedCopy directed(cudaMemcpyKind kind) {
  switch (kind) {
    case cudaMemcpyHostToHost:
      return {.destination_said = Space::host, .source_said = Space::host};
    case cudaMemcpyHostToDevice:
      return {.destination_said = Space::device, .source_said = Space::host};
    case cudaMemcpyDeviceToHost:
      return {.destination_said = Space::host, .source_said = Space::device};
    case cudaMemcpyDeviceToDevice:
      return {.destination_said = Space::device, .source_said = Space::device};
    default:
      return {};
  }
}

event::Range rows_at(const void* pointer, uint64_t pitch = 0, uint64_t row_bytes = 0) {
  return {.pointer = number_of(pointer), .pitch = pitch, .row_bytes = row_bytes};
}

// The runtime's copies give their arguments the same names.
template <class Parameters>
std::optional<event::RefusedCopy> copy_of(const Parameters& p) {
  event::RefusedCopy copy = directed(p.kind);
  if constexpr (requires { p.dpitch; }) {
    copy.destination = rows_at(p.dst, p.dpitch, p.width);
  } else if constexpr (requires { requires std::is_same_v<decltype(p.dst), void*>; }) {
    copy.destination = rows_at(p.dst);
  }
  if constexpr (requires { p.spitch; }) {
    copy.source = rows_at(p.src, p.spitch, p.width);
  } else if constexpr (requires { requires std::is_same_v<decltype(p.src), const void*>; }) {
    copy.source = rows_at(p.src);
  }
  return copy;
}

std::optional<event::RefusedCopy> copy_of(const cudaMemcpy3D_v3020_params& call) {
  if (call.p == nullptr) return std::nullopt;
  const cudaMemcpy3DParms& p = *call.p;
  event::RefusedCopy copy = directed(p.kind);
  // Beside an array the width counts its elements, whose size is not known here.
  const bool has_rows = p.dstArray == nullptr && p.srcArray == nullptr && (p.extent.height > 1 || p.extent.depth > 1);
  const uint64_t row_bytes = has_rows ? p.extent.width : 0;
  if (p.dstArray == nullptr) copy.destination = rows_at(p.dstPtr.ptr, p.dstPtr.pitch, row_bytes);
  if (p.srcArray == nullptr) copy.source = rows_at(p.srcPtr.ptr, p.srcPtr.pitch, row_bytes);
  return copy;
}

std::optional<event::RefusedCopy> copy_of(const cudaMemset2D_v3020_params& p) {
  return event::RefusedCopy{rows_at(p.devPtr, p.pitch, p.height > 1 ? p.width : 0)};
}

std::optional<event::RefusedCopy> copy_of(const cudaMemset3D_v3020_params& p) {
  const bool has_rows = p.extent.height > 1 || p.extent.depth > 1;
  return event::RefusedCopy{rows_at(p.pitchedDevPtr.ptr, p.pitchedDevPtr.pitch, has_rows ? p.extent.width : 0)};
}

}  // namespace

std::optional<event::RefusedCopy> refused_copy(const cupti::Event& call) {
  if (call.parameters == nullptr) return std::nullopt;
    // An asynchronous call has the same parameters, and then its stream.
#define FAMILY(name)                                      \
  case CUPTI_RUNTIME_TRACE_CBID_##name##_v3020:           \
  case CUPTI_RUNTIME_TRACE_CBID_##name##_ptds_v7000:      \
  case CUPTI_RUNTIME_TRACE_CBID_##name##Async_v3020:      \
  case CUPTI_RUNTIME_TRACE_CBID_##name##Async_ptsz_v7000: \
    return copy_of(*static_cast<const name##_v3020_params*>(call.parameters));
  switch (call.id) {
    FAMILY(cudaMemcpy)
    FAMILY(cudaMemcpy2D)
    FAMILY(cudaMemcpy3D)
    FAMILY(cudaMemcpyToSymbol)
    FAMILY(cudaMemcpyFromSymbol)
    FAMILY(cudaMemcpyToArray)
    FAMILY(cudaMemcpyFromArray)
    FAMILY(cudaMemcpy2DToArray)
    FAMILY(cudaMemcpy2DFromArray)
    FAMILY(cudaMemset2D)
    FAMILY(cudaMemset3D)
    default:
      return std::nullopt;
  }
#undef FAMILY
}

}  // namespace cudawatch::decode
