#pragma once
#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "core/model/allocation_table.h"
#include "core/model/block_layout.h"
#include "core/model/freed_ranges.h"
#include "core/model/growth_trend.h"
#include "core/model/tensors.h"

namespace cudawatch {

struct NewAllocation {
  Kind kind = Kind::plain;
  uint64_t address = 0;  // or the handle
  uint64_t bytes = 0;
  StackId stack = StackId::none;
  uint64_t block = 0;        // the driver's block id, or the pool
  uint64_t block_bytes = 0;  // the block's size, or what the pool has reserved
  bool is_handle = false;    // arrays, virtual memory, streams and the like have no address
  uint32_t context_serial = 0;
  ScopeId scope = ScopeId::none;
};

struct UsageChange {
  Usage usage;
  bool backing_rose = false;
  bool backing_peaked = false;
  Library owner = Library::program;
};

// The inside of a framework's pool.
struct PoolUse {
  Library framework = Library::program;
  Kind kind = Kind::plain;  // of its blocks
  uint64_t reserved_bytes = 0;
  uint64_t allocated_bytes = 0;
  uint64_t largest_free_bytes = 0;
  std::vector<Tensors::Holder> holders;

  uint64_t idle_bytes() const { return reserved_bytes - std::min(reserved_bytes, allocated_bytes); }
};

// What a process holds on one device.
struct MemoryBreakdown {
  struct Holder {
    SiteRecord site;
    bool rising = false;
  };
  Usage usage;
  uint64_t managed_bytes = 0;  // part of the usage, but it may live on the host
  std::vector<Holder> holders;
  std::optional<PoolUse> pool;  // the largest of those whose tensors are followed

  uint64_t live_on_device() const { return usage.live_bytes - managed_bytes; }
  uint64_t backing_on_device() const { return usage.backing_bytes() - managed_bytes; }
};

// Every live allocation and handle of the process. Addresses are unique across contexts, so there is one of these.
class Memory {
 public:
  Memory(Journal& journal, const StackTable& stacks, ScopeTable& scopes, caps::OnDrop on_drop)
      : tensors(journal, stacks, scopes, meter, on_drop),
        journal_(journal),
        allocations_(journal, stacks, scopes, meter, std::move(on_drop)) {}

  UsageChange add(Context& context, const NewAllocation& allocation);

  // Records a free before the driver sees it, so that no other thread can be given the address first. Empty unless
  // `address` starts a live allocation of a kind that `releaser` takes.
  std::optional<AllocationRecord> release(uint64_t address, Releaser releaser, const Release& how);
  void undo_release(const AllocationRecord& allocation);

  // Virtual memory stays while it has a reference: its handle, a retained copy of that, or a mapping.
  void retain_handle(uint64_t handle);
  void release_handle(uint64_t handle);
  void map(uint64_t address, uint64_t bytes, uint64_t handle, StackId stack);
  void unmap(uint64_t address, uint64_t bytes, StackId stack);

  void set_pool_reserved(uint64_t pool, uint64_t bytes);

  // Takes back all that dies with a context, which pools and virtual memory do not.
  void close(Context& context, uint32_t context_serial, StackId stack, ContextEnd how = ContextEnd::destroy);
  void set_state(Context& context, ContextState state);
  void note_failure(Context& context);

  // Saves the block map of each context that is at a new peak.
  void save_peak_maps();

  std::optional<Buffer> live_at(uint64_t pointer) const;
  std::optional<Buffer> freed_at(uint64_t pointer) const;

  // That of the live allocation which holds `pointer`, or is mapped there.
  std::optional<Site> site_at(uint64_t pointer) const;

  // The tensor that held `pointer` at that Tensors::clock(), or else `buffer`.
  Buffer innermost(uint64_t pointer, uint64_t clock, const Buffer& buffer) const {
    return clock != 0 ? tensors.at(pointer, clock).value_or(buffer) : buffer;
  }

  // For addresses that came back into use in a way the model does not follow.
  void forget_freed(uint64_t address, uint64_t bytes);

  // These two take no lock.
  bool may_be_freed(uint64_t word) const { return freed_.may_hold(word); }
  uint64_t frees() const { return freed_.frees(); }

  // Backing bytes on the device, without managed memory.
  uint64_t resident_bytes(int device) const;
  bool has_block(uint64_t block);
  uint64_t idle_bytes_of(uint64_t pool);
  bool has_mapping_in(uint64_t address, uint64_t bytes) const;
  MemoryBreakdown breakdown(int device) const;
  BlockLayout block_layout(const Context& context) const;

  MemoryMeter meter;
  Tensors tensors;

 private:
  struct Handle {
    AllocationRecord* slot = nullptr;
    uint32_t references = 1;
  };
  struct Mapping {
    Buffer buffer;
    uint64_t handle = 0;
  };
  using Addresses = ReusingMap<AllocationRecord*>;

  const Site& site_of(const AllocationRecord& allocation) const { return allocations_.sites()[allocation.site]; }
  Buffer buffer_of(const AllocationRecord& allocation) const;
  std::optional<PoolUse> largest_pool(int device, const std::vector<MemoryBreakdown::Holder>& blocks) const;
  uint64_t largest_gap_in(Library framework, int device) const;
  void evict_overlapping(uint64_t address, uint64_t bytes);
  void remove(AllocationRecord* slot, AllocationTable::Cause cause = AllocationTable::Cause::freed);
  void index(AllocationRecord* slot, bool is_handle);
  void drop_reference(uint64_t handle);
  BlockLayout block_layout_locked(const Context& context) const;
  void save_block_map(Context& context, Moment moment);
  void save_peak_map(Context& context, double least_rise);

  Journal& journal_;
  mutable std::mutex mutex_;
  AllocationTable allocations_;
  Addresses addresses_;
  std::unordered_map<uint64_t, Handle> handles_;
  std::map<uint64_t, Mapping> mappings_;
  std::vector<Context*> contexts_;  // those that have allocated
  FreedRanges freed_;
};

}  // namespace cudawatch
