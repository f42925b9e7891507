#pragma once
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace cudawatch {

// Maps 64-bit hashes to ids below 2^20 without a lock. It may forget, so a table under a lock must stand behind it.
class IdCache {
 public:
  // calloc, because pages that are never touched then cost nothing.
  IdCache() : slots_(static_cast<uint64_t*>(std::calloc(all.first + all.count, sizeof(uint64_t))), std::free) {
    if (!slots_) throw std::bad_alloc();
  }

  // 0 if the key is not there.
  uint32_t find(uint64_t key) {
    if (const uint32_t id = find_in(latest, key)) [[likely]]
      return id;
    const uint32_t id = find_in(all, key);
    if (id != 0) insert_in(latest, key, id);
    return id;
  }

  void insert(uint64_t key, uint32_t id) { insert_in(all, key, id); }

 private:
  struct Level {
    uint64_t first, count;
  };
  // The keys in use are copied to a few pages, since a lookup among all would nearly always miss the TLB.
  static constexpr Level latest{0, 1 << 12};
  static constexpr Level all{latest.count, 1 << 16};
  static constexpr uint64_t ways = 4;
  static constexpr uint64_t id_mask = (1 << 20) - 1;

  std::atomic_ref<uint64_t> slot(Level level, uint64_t key, uint64_t way) const {
    return std::atomic_ref(slots_.get()[level.first + ((key % level.count) ^ way)]);
  }

  // With no branch, which would be mispredicted only after the wait for memory.
  uint32_t find_in(Level level, uint64_t key) const {
    uint64_t found = UINT64_MAX;
#pragma GCC unroll 4
    for (uint64_t way = 0; way < ways; ++way)
      found = std::min(found, slot(level, key, way).load(std::memory_order_acquire) ^ (key & ~id_mask));
    return found <= id_mask ? static_cast<uint32_t>(found) : 0;
  }

  void insert_in(Level level, uint64_t key, uint32_t id) {
    uint64_t way = 0;
    while (way < ways && slot(level, key, way).load(std::memory_order_relaxed) != 0) ++way;
    slot(level, key, way < ways ? way : (key >> 16) % ways).store((key & ~id_mask) | id, std::memory_order_release);
  }

  std::unique_ptr<uint64_t, void (*)(void*)> slots_;
};

}  // namespace cudawatch
