// Stream-ordered allocation. A pool grows in steps of 32 MiB, and shrinks to its threshold at each synchronisation.
#include "tests/sim/driver/state.h"

namespace sim {
namespace {

constexpr uint64_t pool_step = 32 * MiB;

void trim(Pool& pool, uint64_t keep) {
  for (auto next = pool.heap.blocks.begin(); next != pool.heap.blocks.end() && pool.reserved > keep;) {
    const Block& block = *(next++)->second;
    if (block.pieces > 0 || pool.reserved - block.size < keep) continue;
    pool.reserved -= block.size;
    drop_block(pool.heap, block.address);
  }
}

// The figure for what is in use rises only when the stream gets there.
void count_use(const Ref<Stream>& stream, const Ref<Pool>& pool, uint64_t bytes) {
  const auto count = [pool, bytes] { pool->used_high = std::max(pool->used_high, pool->used += bytes); };
  submit(stream, {.effect = count}, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
}

uint64_t& attribute_of(Pool& pool, CUmemPool_attribute attribute) {
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      return pool.release_threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
      return pool.reserved;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
      return pool.reserved_high;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
      return pool.used;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      return pool.used_high;
    default:
      throw Failure{CUDA_ERROR_INVALID_VALUE};
  }
}

}  // namespace

void free_pooled(const Allocation& allocation) {
  const Ref<Pool> pool = allocation.pool;
  pool->used -= allocation.size;
  release(allocation);
}

void trim_pools_to_thresholds() {
  for (const auto& [handle, pool] : driver().pools.live) trim(*pool, pool->release_threshold);
}

void serve(const cuMemAllocFromPoolAsync_params& p) {
  const Ref<Stream> stream = stream_at(p.hStream);
  const Ref<Pool> pool = driver().pools.at(p.pool);
  out(p.dptr) = 0;
  if (p.bytesize == 0) return;
  if (stream->capture) {
    *p.dptr = capture_allocation(*stream, p.bytesize);
    return;
  }
  submit(stream, {}, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
  if (!pool->device) {
    *p.dptr = allocate_on_host(p.bytesize, pool->kind);
    allocation_at(*p.dptr)->pool = pool;
    return count_use(stream, pool, p.bytesize);
  }
  const uint64_t before = pool->device->own_bytes;
  Allocation& allocation = allocate_in(pool->heap, *pool->device, p.bytesize, pool_step, MemoryKind::pooled);
  allocation.pool = pool;
  pool->reserved += pool->device->own_bytes - before;
  count_use(stream, pool, p.bytesize);
  pool->reserved_high = std::max(pool->reserved_high, pool->reserved);
  *p.dptr = allocation.address;
}

void serve(const cuMemAllocAsync_params& p) {
  CUmemoryPool pool = stream_at(p.hStream)->context->device->current_pool;
  serve(cuMemAllocFromPoolAsync_params{p.dptr, p.bytesize, pool, p.hStream});
}

void serve(const cuMemFreeAsync_params& p) {
  const Ref<Stream> stream = stream_at(p.hStream);
  if (p.dptr == 0) return;
  if (stream->capture) return capture_free(*stream, p.dptr);
  const Allocation* allocation = allocation_at(p.dptr);
  require(allocation && allocation->address == p.dptr);
  require(allocation->pool || allocation->kind != MemoryKind::managed, CUDA_ERROR_NOT_SUPPORTED);
  require(allocation->pool || allocation->kind == MemoryKind::device || allocation->kind == MemoryKind::graph);
  if (allocation->pool && allocation->pool->frees_in_order)
    return submit(stream, {.effect = [allocation] { free_pooled(*allocation); }}, CU_GRAPH_NODE_TYPE_MEM_FREE);
  submit(stream, {}, CU_GRAPH_NODE_TYPE_MEM_FREE);
  if (allocation->pool) return free_pooled(*allocation);
  release(*allocation);
}

void serve(const cuMemPoolCreate_params& p) {
  require(p.poolProps && p.poolProps->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  out(p.pool) = driver().pools.add(Pool{.device = &device_at(p.poolProps->location.id)});
}

void serve(const cuMemPoolDestroy_params& p) {
  Device& device = out(driver().pools.at(p.pool)->device);
  require(p.pool != device.default_pool);
  if (p.pool == device.current_pool) device.current_pool = device.default_pool;
  driver().pools.remove(p.pool);
}

void serve(const cuMemPoolTrimTo_params& p) { trim(*driver().pools.at(p.pool), p.minBytesToKeep); }

void serve(const cuMemPoolGetAttribute_params& p) {
  out(static_cast<uint64_t*>(p.value)) = attribute_of(*driver().pools.at(p.pool), p.attr);
}

void serve(const cuMemPoolSetAttribute_params& p) {
  if (p.attr == CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES) {
    driver().pools.at(p.pool)->frees_in_order = out(static_cast<int*>(p.value)) == 0;
    return;
  }
  require(p.attr != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT && p.attr != CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
  attribute_of(*driver().pools.at(p.pool), p.attr) = out(static_cast<uint64_t*>(p.value));
}

void serve(const cuMemGetDefaultMemPool_params& p) {
  const bool is_managed = p.type == CU_MEM_ALLOCATION_TYPE_MANAGED;
  if (!is_managed && out(p.location).type == CU_MEM_LOCATION_TYPE_DEVICE) {
    out(p.pool_out) = device_at(p.location->id).default_pool;
    return;
  }
  const MemoryKind kind = is_managed ? MemoryKind::managed : MemoryKind::pinned;
  CUmemoryPool& pool = driver().pools_off_device[kind];
  if (!pool) pool = driver().pools.add(Pool{.kind = kind});
  out(p.pool_out) = pool;
}

void serve(const cuDeviceGetDefaultMemPool_params& p) { out(p.pool_out) = device_at(p.dev).default_pool; }
void serve(const cuDeviceGetMemPool_params& p) { out(p.pool) = device_at(p.dev).current_pool; }

}  // namespace sim
