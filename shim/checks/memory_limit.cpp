#include "shim/checks/memory_limit.h"

#include "shim/track/allocations.h"

namespace cudawatch {
namespace {

constexpr uint64_t block_size = 2 * MiB;

bool takes_blocks(Kind kind) { return kind == Kind::plain || kind == Kind::pitched; }

}  // namespace

// A pool's own figure for what is in use lags while the host runs ahead of the device, so the model's is used.
uint64_t MemoryLimit::room_on(CUdevice device, CUmemoryPool pool) {
  pools_.refresh();
  const uint64_t resident = memory_.resident_bytes(device);
  return limit_ - std::min(limit_, resident - std::min(resident, memory_.idle_bytes_of(number_of(pool))));
}

// The least that a request takes from the device. A small one may fit in a block that is already there.
uint64_t MemoryLimit::least_backing(const event::Allocate& allocate) const {
  const uint64_t bytes = allocate.bytes;
  if (!takes_blocks(allocate.kind)) return bytes;
  if (bytes <= block_size) return is_guarded_ ? bytes : 0;
  return std::max(bytes, round_up(bytes, block_size));
}

uint64_t MemoryLimit::before(Call& call, event::Allocate& allocate) {
  if (!allocate.is_tracked || allocate.kind == Kind::managed || !is_on_device(allocate.kind)) return 0;
  const LiveContext* context = allocate.device ? nullptr : call.context();
  if (!allocate.device && context == nullptr) return 0;
  call.stack();  // not under the lock
  allocate.until_counted = std::unique_lock(admitting_);
  if (least_backing(allocate) >
      room_on(context != nullptr ? context->device : allocate.device.value_or(0), allocate.pool)) {
    call.answer(CUDA_ERROR_OUT_OF_MEMORY);
  }
  return allocate.created != nullptr ? number_at(allocate.created) : 0;
}

// Only now is it known whether a small request took a new block.
void MemoryLimit::after(Call& call, const event::Allocate& allocate, uint64_t old_pointer) {
  if (!allocate.until_counted || !call.succeeded() || !takes_blocks(allocate.kind) || allocate.is_guarded) return;
  const uint64_t address = number_at(allocate.created);
  const Block block = block_of(address, allocate.bytes);
  const LiveContext* context = call.context();
  if (context == nullptr || memory_.has_block(block.id) || block.bytes <= room_on(context->device)) return;
  driver.cuMemFree_v2(address);
  std::memcpy(allocate.created, &old_pointer, sizeof old_pointer);
  call.answer(CUDA_ERROR_OUT_OF_MEMORY);
}

void MemoryLimit::before(Call& call, const event::LaunchGraph& launch) {
  if (!launch.runs) return;
  std::unordered_map<uint64_t, uint64_t> added;
  std::map<CUdevice, uint64_t> taken;
  for (const Graph::MemoryNode& node : launch.work->graph->memory_nodes) {
    if (node.bytes == 0) {
      taken[node.device] -= std::exchange(added[node.address], 0);
    } else if (!memory_.live_at(node.address) &&
               (taken[node.device] += added[node.address] = node.bytes) > room_on(node.device)) {
      return call.answer(CUDA_ERROR_OUT_OF_MEMORY);
    }
  }
}

void MemoryLimit::after(Call& call, const event::QueryMemory& query) {
  if (!call.succeeded()) return;
  if (query.total != nullptr) *query.total = limited(*query.total);
  if (const LiveContext* context = query.free != nullptr ? call.context() : nullptr) {
    *query.free = std::min<size_t>(*query.free, room_on(context->device));
  }
}

}  // namespace cudawatch
