#pragma once
#include "core/options.h"
#include "shim/track/pools.h"

namespace cudawatch {

// --memory-limit: the program sees and gets a smaller card.
class MemoryLimit {
 public:
  MemoryLimit(uint64_t limit, Guard guard, Memory& memory, Pools& pools)
      : limit_(limit), is_guarded_(guard != Guard::off), memory_(memory), pools_(pools) {}

  // Keeps what the program's pointer held, to put it back if the allocation has to be undone.
  uint64_t before(Call& call, event::Allocate& allocate);
  void after(Call& call, const event::Allocate& allocate, uint64_t old_pointer);
  void before(Call& call, const event::LaunchGraph& launch);
  void after(Call& call, const event::QueryMemory& query);

  // A device's total, as the program is to see it.
  uint64_t limited(uint64_t total) const { return std::min(total, limit_); }

  // What the limit leaves for further allocations, from `pool` if one is given.
  uint64_t room_on(CUdevice device, CUmemoryPool pool = nullptr);

 private:
  uint64_t least_backing(const event::Allocate& allocate) const;

  const uint64_t limit_;
  const bool is_guarded_;
  Memory& memory_;
  Pools& pools_;
  std::mutex admitting_;  // held from checking the limit to counting the allocation
};

}  // namespace cudawatch
