#pragma once
#include <map>

#include "shim/platform/locked.h"
#include "shim/track/call.h"

namespace cudawatch {

// Stream-ordered pools give memory back at any synchronisation, so their figures are read rather than followed.
class Pools {
 public:
  explicit Pools(Memory& memory) : memory_(memory) {}

  void after(Call& call, const event::GetPool& get);
  void before(Call& call, const event::DestroyPool& destroy);
  void after(Call& call, const event::DestroyPool& destroy);
  void after(Call& call, const event::TrimPool& trim);
  void after(Call& call, const event::Free& free);
  void after(Call& call, const event::Synchronize& wait);
  void on(const event::ContextClosed& closed);

  // Gives what the pool has taken from the device. From now on refresh() covers it.
  uint64_t follow(CUmemoryPool pool, CUdevice device);
  void refresh();

  event::PoolLocation location_of(CUmemoryPool pool);

 private:
  Memory& memory_;
  std::atomic<bool> follows_any_ = false;
  Locked<std::map<CUmemoryPool, CUdevice>> followed_;
  Locked<std::map<CUmemoryPool, event::PoolLocation>> locations_;
};

}  // namespace cudawatch
