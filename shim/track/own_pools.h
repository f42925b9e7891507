#pragma once
#include <map>

#include "shim/platform/locked.h"
#include "shim/track/pool_contents.h"

namespace cudawatch {

// Follows the heaps and regions that the program's own allocators describe, and passes on as tensors the regions that
// lie in device memory.
class OwnPools {
 public:
  OwnPools(Memory& memory, bool is_on, PoolContents& contents) : memory_(memory), is_on_(is_on), contents_(contents) {}

  void after(Call& call, const event::AddHeap& add);
  void after(Call& call, const event::ResetHeap& reset);
  void after(Call& call, const event::RemoveHeap& remove);
  void after(Call& call, const event::AddRegion& add);
  void after(Call& call, const event::ResizeRegion& resize);
  void after(Call& call, const event::RemoveRegion& remove);

  // Regions go with the memory that they lie in.
  void before(Call& call, const event::Free& free) {
    if (is_used() && free.released) end_block(call, free.released->address, free.released->bytes);
  }
  void before(Call& call, const event::Unmap& unmap) {
    if (is_used()) end_regions(call, unmap.address, unmap.bytes);
  }
  void on(const event::ContextClosed& closed);

 private:
  struct Heap {
    uint64_t address = 0;
    uint64_t bytes = 0;
  };
  struct Region {
    uint64_t bytes = 0;
    const Context* context = nullptr;
  };

  bool is_used() const { return is_used_.load(std::memory_order_relaxed); }
  std::optional<Heap> find_heap(uint64_t handle);
  void end_block(Call& call, uint64_t address, uint64_t bytes);
  void end_heaps(uint64_t first_handle, uint64_t end);
  void end_regions(Call& call, uint64_t address, uint64_t bytes);

  Memory& memory_;
  const bool is_on_;
  PoolContents& contents_;
  std::atomic<bool> is_used_ = false;
  Locked<std::map<uint64_t, Heap>> heaps_;      // by handle
  Locked<std::map<uint64_t, Region>> regions_;  // by address; they never overlap
};

}  // namespace cudawatch
