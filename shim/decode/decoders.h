#pragma once
// For the rows of calls.inc that take more than a line. An empty result is for arguments that the driver will refuse.
#include "core/topics.h"
#include "shim/track/events.h"

namespace cudawatch::decode {

// Gives the stream that a call means: never null.
struct StreamOf {
  CUstream operator()(CUstream given = nullptr) const { return given != nullptr ? given : default_stream; }

  CUstream default_stream;
};

constexpr event::Unfollowed imported_memory{
    topics::imported_memory, "memory that another process or API allocated is not counted here, or checked"};

// ---- allocations.cpp ----

event::Allocate allocate_rows(const cuMemAllocPitch_v2_params& p);
event::Allocate allocate_array(void* created, const CUDA_ARRAY_DESCRIPTOR* array);
event::Allocate allocate_array(void* created, const CUDA_ARRAY3D_DESCRIPTOR* array, unsigned levels);
std::optional<event::Allocate> allocate_virtual(const cuMemCreate_params& p);
std::optional<event::GetPool> create_pool(const cuMemPoolCreate_params& p);
std::optional<event::GetPool> get_pool(const CUmemoryPool* found, const CUmemLocation* where, CUmemAllocationType type);
event::CreateTexture create_texture(const CUDA_RESOURCE_DESC* resource);

// ---- copies.cpp ----

using event::Blocks;

inline event::Copy copy(uint64_t destination, uint64_t source, uint64_t bytes, CUstream stream,
                        Blocks blocks = Blocks::no) {
  return {{}, {destination, bytes}, {source, bytes}, stream, bytes > 0 ? blocks : Blocks::no};
}
inline event::Copy directed(Space from, Space to, event::Copy copy) {
  copy.source.said = from;
  copy.destination.said = to;
  return copy;
}
std::optional<event::Copy> copy(const CUDA_MEMCPY2D* p, CUstream stream, Blocks blocks = Blocks::no);
std::optional<event::Copy> copy(const CUDA_MEMCPY3D* p, CUstream stream, Blocks blocks = Blocks::no);
std::optional<event::Copy> copy(const CUDA_MEMCPY3D_PEER* p, CUstream stream);
event::CopyBatch copies(const CUdeviceptr* to, const CUdeviceptr* from, const size_t* bytes, size_t count,
                        CUstream stream);
event::CopyBatch copies(const CUDA_MEMCPY3D_BATCH_OP* list, size_t count, CUstream stream);
event::Copy fill(CUstream stream, uint64_t destination, uint32_t element_bytes, uint64_t width, uint64_t height = 1,
                 uint64_t pitch = 0);

// ---- launches.cpp ----

event::Launch launch(const cuLaunchKernel_params& p, StreamOf stream);
event::Launch launch(const cuLaunchCooperativeKernel_params& p, StreamOf stream);
std::optional<event::Launch> launch(const cuLaunchKernelEx_params& p, StreamOf stream);
event::Launch launch_with_presets(CUfunction function, int width, int height, CUstream stream);
inline event::Hold wait_for_value(CUstream stream, uint64_t address, uint64_t value) {
  return {{stream}, {Obstacle::value, address, value}};
}
template <class Function>
event::Hold call_back(CUstream stream, Function* function) {
  return {{stream}, {Obstacle::host_callback, reinterpret_cast<uintptr_t>(function)}};
}
std::optional<event::Hold> first_wait(const CUstreamBatchMemOpParams* list, unsigned count, CUstream stream);
event::UpdateExecutable update_executable(const cuGraphExecUpdate_v2_params& p);
std::optional<event::UpdateExecutable> set_any_node(const cuGraphExecNodeSetParams_params& p);

template <class Parameters>
std::optional<event::UpdateExecutable> set_kernel_node(const Parameters& p) {
  if (p.nodeParams == nullptr) return std::nullopt;
  return event::UpdateExecutable{{}, p.hGraphExec, p.hNode, nullptr, event::KernelCall::of_node(*p.nodeParams)};
}

}  // namespace cudawatch::decode
