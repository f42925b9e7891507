#include "shim/track/pools.h"

namespace cudawatch {
uint64_t Pools::follow(CUmemoryPool pool, CUdevice device) {
  followed_.lock()->try_emplace(pool, device);
  follows_any_ = true;
  cuuint64_t bytes = 0;
  driver.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
  return bytes;
}

event::PoolLocation Pools::location_of(CUmemoryPool pool) {
  const auto locations = locations_.lock();
  const auto found = locations->find(pool);
  return found != locations->end() ? found->second : event::PoolLocation();
}

void Pools::refresh() {
  if (!follows_any_.load(std::memory_order_relaxed)) return;
  // The lock keeps a pool from being destroyed while it is asked.
  const auto pools = followed_.lock();
  const RelaxedCapture relaxed;
  for (const auto& entry : *pools) {
    cuuint64_t bytes = 0;
    if (driver.cuMemPoolGetAttribute(entry.first, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes) == CUDA_SUCCESS) {
      memory_.set_pool_reserved(number_of(entry.first), bytes);
    }
  }
}

void Pools::after(Call& call, const event::GetPool& get) {
  if (call.succeeded()) (*locations_.lock())[*get.created] = get.location;
}

void Pools::before(Call&, const event::DestroyPool& destroy) {
  followed_.lock()->erase(destroy.pool);
  locations_.lock()->erase(destroy.pool);
}

void Pools::after(Call& call, const event::DestroyPool& destroy) {
  if (call.succeeded()) memory_.set_pool_reserved(number_of(destroy.pool), 0);
}

void Pools::after(Call& call, const event::TrimPool&) {
  if (call.succeeded()) refresh();
}

void Pools::after(Call& call, const event::Free& free) {
  if (call.succeeded() && free.is_tracked && !free.stream) refresh();
}

void Pools::after(Call&, const event::Synchronize& wait) {
  if (wait.waited_in) refresh();
}

// A pool's handle may not outlive its device's primary context.
void Pools::on(const event::ContextClosed& closed) {
  if (closed.context.model.record->primary == 0) return;
  std::erase_if(*followed_.lock(), [&](const auto& entry) {
    if (entry.second == closed.context.device) memory_.set_pool_reserved(number_of(entry.first), 0);
    return entry.second == closed.context.device;
  });
}

}  // namespace cudawatch
