#pragma once
#include <unordered_map>

#include "core/model/context.h"

namespace cudawatch {

// Whether the rest of a block is lost to rounding, rather than left for other small allocations.
constexpr bool is_large(uint64_t bytes) { return bytes > MiB; }

// Keeps each context's waste in step with the driver's blocks and the pools. Not thread-safe: Memory locks it.
class Backing {
 public:
  void add(Context& context, Kind kind, const AllocationRecord& allocation);
  void remove(Kind kind, const AllocationRecord& allocation);

  // A pool belongs to a device, so its idle memory counts in the context that last allocated from it, if any.
  Context* set_reserved(uint64_t pool, uint64_t bytes);

  bool has_block(uint64_t block) const { return blocks_.contains(block); }
  uint64_t idle_bytes_of(uint64_t pool) const { return pools_.contains(pool) ? pools_.at(pool).waste() : 0; }

 private:
  struct Extent {
    Context* context = nullptr;
    uint64_t bytes = 0;
    uint64_t live_bytes = 0;
    uint32_t count = 0;
    uint32_t large = 0;
    bool is_pool = false;

    uint64_t waste() const { return bytes - std::min(bytes, live_bytes); }
    uint64_t& total() const;
  };

  template <class Change>
  static void change(Extent& extent, Change apply);

  std::unordered_map<uint64_t, Extent> blocks_;
  std::unordered_map<uint64_t, Extent> pools_;
};

}  // namespace cudawatch
