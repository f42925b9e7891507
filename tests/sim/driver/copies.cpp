// Copies and memsets. No kernel reads the data, so it moves during the call and only the ordering is queued.
#include <cstring>

#include "tests/sim/driver/state.h"

namespace sim {
namespace {

struct Extent {
  uint64_t width = 0, height = 1, depth = 1;
};

struct Side {
  uint64_t address = 0;
  bool on_device = false;  // otherwise it may be memory that CUDA does not know
  uint64_t pitch = 0;
  uint64_t rows = 0;

  uint64_t row(uint64_t y, uint64_t z) const { return address + (z * rows + y) * pitch; }
};

// An asynchronous call's stream.
using Queue = std::optional<CUstream>;

Side on_host(const void* pointer) { return {reinterpret_cast<uint64_t>(pointer)}; }
Side on_device(CUdeviceptr address, uint64_t pitch = 0) { return {address, true, pitch}; }
Side in_array(CUarray array, uint64_t offset) { return on_device(driver().arrays.at(array)->address + offset); }
Side anywhere(CUdeviceptr address) { return {address, is_device_address(address)}; }

// A capture may name a graph's memory before there is any.
bool is_promised(uint64_t address) {
  const auto range = driver().graph_ranges.upper_bound(address);
  return !driver().captures.empty() && range != driver().graph_ranges.end() && range->second <= address;
}

void check(const Side& side, const Extent& extent) {
  require(side.address != 0);
  require(extent.height * extent.depth == 1 || extent.width <= side.pitch);
  require(extent.depth == 1 || extent.height <= side.rows);
  const uint64_t end = side.row(extent.height - 1, extent.depth - 1) + extent.width;
  require(end > side.address);
  const Allocation* allocation = allocation_at(side.address);
  if (!allocation) return require(!side.on_device || is_promised(side.address));
  // Only mappings may be crossed.
  while (allocation->accessible && end > allocation->address + allocation->size) {
    require(allocation->kind == MemoryKind::mapped);
    allocation = allocation_at(allocation->address + allocation->size);
    require(allocation && allocation->kind == MemoryKind::mapped);
  }
  require(allocation->accessible);
}

// Returns false if the data is not to move, because the call was captured.
bool take_turn(Queue queue, CUgraphNodeType type, bool wait) {
  const Ref<Stream> stream = stream_at(queue.value_or(nullptr));
  if (!queue) forbid_if_capturing(*stream);
  submit(stream, {}, type);
  if (wait) wait_for(end_of(stream));
  return !stream->capture;
}

void copy(const Side& to, const Side& from, const Extent& extent, Queue queue = {}) {
  stream_at(queue.value_or(nullptr));
  if (extent.width == 0 || extent.height == 0 || extent.depth == 0) return;
  check(to, extent);
  check(from, extent);
  if (!take_turn(queue, CU_GRAPH_NODE_TYPE_MEMCPY, !queue)) return;
  for (uint64_t z = 0; z < extent.depth; ++z) {
    for (uint64_t y = 0; y < extent.height; ++y) {
      for (uint64_t done = 0; done < extent.width;) {
        const std::span<char> source = contents_at(from.row(y, z) + done, extent.width - done);
        const std::span<char> target = contents_at(to.row(y, z) + done, source.size());
        std::memmove(target.data(), source.data(), target.size());
        done += target.size();
      }
    }
  }
}

Side side_of(CUmemorytype type, const void* host, CUdeviceptr device, CUarray handle, const Extent& offset,
             uint64_t pitch, uint64_t rows, const Extent& extent) {
  Side side = type == CU_MEMORYTYPE_HOST ? on_host(host) : anywhere(device);
  side.on_device |= type == CU_MEMORYTYPE_DEVICE;
  side.pitch = pitch;
  side.rows = rows;
  if (type == CU_MEMORYTYPE_ARRAY) {
    const Ref<Array> array = driver().arrays.at(handle);
    side = {array->address, true, array->row_bytes, std::max<uint64_t>(array->shape.Height, 1)};
    require(offset.width + extent.width <= side.pitch && offset.height + extent.height <= side.rows);
  }
  side.address = side.row(offset.height, offset.depth) + offset.width;
  return side;
}

template <class Copy>
void copy_shaped(const Copy* shape, Queue queue = {}) {
  const Copy& c = out(shape);
  Extent extent{c.WidthInBytes, c.Height}, from{c.srcXInBytes, c.srcY, 0}, to{c.dstXInBytes, c.dstY, 0};
  uint64_t from_rows = 0, to_rows = 0;
  if constexpr (!std::is_same_v<Copy, CUDA_MEMCPY2D>) {
    extent.depth = c.Depth;
    from.depth = c.srcZ;
    to.depth = c.dstZ;
    from_rows = c.srcHeight;
    to_rows = c.dstHeight;
  }
  copy(side_of(c.dstMemoryType, c.dstHost, c.dstDevice, c.dstArray, to, c.dstPitch, to_rows, extent),
       side_of(c.srcMemoryType, c.srcHost, c.srcDevice, c.srcArray, from, c.srcPitch, from_rows, extent), extent,
       queue);
}

template <class Value>
void fill(const Side& to, Value value, uint64_t count, uint64_t height, Queue queue = {}) {
  stream_at(queue.value_or(nullptr));
  if (count == 0 || height == 0) return;
  require(to.address % sizeof(Value) == 0 && count <= UINT64_MAX / sizeof(Value));
  const uint64_t width = count * sizeof(Value);
  check(to, {width, height});
  if (!take_turn(queue, CU_GRAPH_NODE_TYPE_MEMSET, false)) return;
  // Clearing a fresh buffer of many gigabytes must not cost as much host memory.
  const Allocation& allocation = *allocation_at(to.address);
  if (value == 0 && allocation.kind != MemoryKind::mapped && allocation.block->device &&
      allocation.block->is_untouched()) {
    return;
  }
  for (uint64_t y = 0; y < height; ++y) {
    for (uint64_t done = 0; done < width;) {
      const std::span<char> target = contents_at(to.row(y, 0) + done, width - done);
      std::fill_n(reinterpret_cast<Value*>(target.data()), target.size() / sizeof(Value), value);
      done += target.size();
    }
  }
}

}  // namespace

std::span<char> contents_at(uint64_t address, uint64_t size) {
  const Allocation* allocation = allocation_at(address);
  if (!allocation || !allocation->block->device) return {reinterpret_cast<char*>(address), size};
  Block& block = *allocation->block;
  const uint64_t offset = address - (block.address ? block.address : allocation->address);
  return {block.contents() + offset, std::min(size, block.size - offset)};
}

void serve(const cuMemcpy_params& p) { copy(anywhere(p.dst), anywhere(p.src), {p.ByteCount}); }
void serve(const cuMemcpyAsync_params& p) { copy(anywhere(p.dst), anywhere(p.src), {p.ByteCount}, p.hStream); }
void serve(const cuMemcpyHtoD_v2_params& p) { copy(on_device(p.dstDevice), on_host(p.srcHost), {p.ByteCount}); }
void serve(const cuMemcpyDtoH_v2_params& p) { copy(on_host(p.dstHost), on_device(p.srcDevice), {p.ByteCount}); }
void serve(const cuMemcpyDtoD_v2_params& p) { copy(on_device(p.dstDevice), on_device(p.srcDevice), {p.ByteCount}); }
void serve(const cuMemcpyPeer_params& p) { copy(on_device(p.dstDevice), on_device(p.srcDevice), {p.ByteCount}); }
void serve(const cuMemcpyHtoDAsync_v2_params& p) {
  copy(on_device(p.dstDevice), on_host(p.srcHost), {p.ByteCount}, p.hStream);
}
void serve(const cuMemcpyDtoHAsync_v2_params& p) {
  copy(on_host(p.dstHost), on_device(p.srcDevice), {p.ByteCount}, p.hStream);
}
void serve(const cuMemcpyDtoDAsync_v2_params& p) {
  copy(on_device(p.dstDevice), on_device(p.srcDevice), {p.ByteCount}, p.hStream);
}
void serve(const cuMemcpyPeerAsync_params& p) {
  copy(on_device(p.dstDevice), on_device(p.srcDevice), {p.ByteCount}, p.hStream);
}

void serve(const cuMemcpyAtoD_v2_params& p) {
  copy(on_device(p.dstDevice), in_array(p.srcArray, p.srcOffset), {p.ByteCount});
}
void serve(const cuMemcpyDtoA_v2_params& p) {
  copy(in_array(p.dstArray, p.dstOffset), on_device(p.srcDevice), {p.ByteCount});
}

void serve(const cuMemcpyBatchAsync_v2_params& p) {
  require(p.dsts && p.srcs && p.sizes && p.hStream);
  for (size_t i = 0; i < p.count; ++i) copy(anywhere(p.dsts[i]), anywhere(p.srcs[i]), {p.sizes[i]}, p.hStream);
}

void serve(const cuMemcpy2D_v2_params& p) { copy_shaped(p.pCopy); }
void serve(const cuMemcpy2DUnaligned_v2_params& p) { copy_shaped(p.pCopy); }
void serve(const cuMemcpy2DAsync_v2_params& p) { copy_shaped(p.pCopy, p.hStream); }
void serve(const cuMemcpy3D_v2_params& p) { copy_shaped(p.pCopy); }
void serve(const cuMemcpy3DAsync_v2_params& p) { copy_shaped(p.pCopy, p.hStream); }
void serve(const cuMemcpy3DPeer_params& p) { copy_shaped(p.pCopy); }
void serve(const cuMemcpy3DPeerAsync_params& p) { copy_shaped(p.pCopy, p.hStream); }

void serve(const cuMemsetD8_v2_params& p) { fill(on_device(p.dstDevice), p.uc, p.N, 1); }
void serve(const cuMemsetD16_v2_params& p) { fill(on_device(p.dstDevice), p.us, p.N, 1); }
void serve(const cuMemsetD32_v2_params& p) { fill(on_device(p.dstDevice), p.ui, p.N, 1); }
void serve(const cuMemsetD8Async_params& p) { fill(on_device(p.dstDevice), p.uc, p.N, 1, p.hStream); }
void serve(const cuMemsetD16Async_params& p) { fill(on_device(p.dstDevice), p.us, p.N, 1, p.hStream); }
void serve(const cuMemsetD32Async_params& p) { fill(on_device(p.dstDevice), p.ui, p.N, 1, p.hStream); }
void serve(const cuMemsetD2D8_v2_params& p) { fill(on_device(p.dstDevice, p.dstPitch), p.uc, p.Width, p.Height); }
void serve(const cuMemsetD2D16_v2_params& p) { fill(on_device(p.dstDevice, p.dstPitch), p.us, p.Width, p.Height); }
void serve(const cuMemsetD2D32_v2_params& p) { fill(on_device(p.dstDevice, p.dstPitch), p.ui, p.Width, p.Height); }
void serve(const cuMemsetD2D8Async_params& p) {
  fill(on_device(p.dstDevice, p.dstPitch), p.uc, p.Width, p.Height, p.hStream);
}
void serve(const cuMemsetD2D16Async_params& p) {
  fill(on_device(p.dstDevice, p.dstPitch), p.us, p.Width, p.Height, p.hStream);
}
void serve(const cuMemsetD2D32Async_params& p) {
  fill(on_device(p.dstDevice, p.dstPitch), p.ui, p.Width, p.Height, p.hStream);
}

}  // namespace sim
