// Changes to the model. memory_queries.cpp reads it.
#include "core/model/memory.h"

namespace cudawatch {
namespace {

bool dies_with_context(Kind kind) {
  return kind != Kind::pooled && kind != Kind::virtual_memory && kind != Kind::graph_memory && kind != Kind::context;
}

}  // namespace

// If the driver hands out addresses that the model thinks are live, their free was not seen.
void Memory::evict_overlapping(uint64_t address, uint64_t bytes) {
  freed_.forget(address, bytes);
  auto stale = addresses_.upper_bound(address);
  if (stale != addresses_.begin() && buffer_of(*std::prev(stale)->second).contains(address)) --stale;
  for (; stale != addresses_.end() && stale->first < address + bytes; stale = addresses_.erase(stale)) {
    remove(stale->second);
  }
}

void Memory::index(AllocationRecord* slot, bool is_handle) {
  const Site& site = site_of(*slot);
  if (!std::exchange(site.context->has_allocated, true)) contexts_.push_back(site.context);
  if (site.record->kind == Kind::managed) site.context->managed_bytes += slot->bytes;
  if (is_handle) {
    handles_[slot->address] = {slot};
  } else {
    addresses_.put(slot->address, slot);
  }
}

void Memory::remove(AllocationRecord* slot, AllocationTable::Cause cause) {
  const Site& site = site_of(*slot);
  if (site.record->kind == Kind::managed) site.context->managed_bytes -= slot->bytes;
  allocations_.remove(slot, cause);
  if (is_memory(site.record->kind)) allocations_.update_peaks(*site.context);
}

UsageChange Memory::add(Context& context, const NewAllocation& allocation) {
  const std::lock_guard lock(mutex_);
  if (!allocation.is_handle) {
    evict_overlapping(allocation.address, allocation.bytes);
  } else if (const auto stale = handles_.find(allocation.address); stale != handles_.end()) {
    remove(stale->second.slot);
  }
  const ContextRecord& totals = *context.record;
  const uint64_t backing_before = totals.now.backing_bytes();
  const uint64_t peak_before = totals.peak_backing_bytes;
  const bool pooled = allocation.kind == Kind::pooled;
  AllocationRecord* slot = allocations_.add(context, allocation.stack, allocation.kind,
                                            {.context_serial = allocation.context_serial,
                                             .address = allocation.address,
                                             .bytes = allocation.bytes,
                                             .block = allocation.block,
                                             .block_bytes = pooled ? 0 : allocation.block_bytes,
                                             .scope = allocation.scope});
  index(slot, allocation.is_handle);
  if (!is_memory(allocation.kind)) return {totals.now};
  if (pooled && allocation.block != 0) allocations_.backing().set_reserved(allocation.block, allocation.block_bytes);
  allocations_.update_peaks(context, slot->time_ns);
  save_peak_map(context, 1.25);
  return {totals.now, totals.now.backing_bytes() > backing_before, totals.peak_backing_bytes > peak_before,
          site_of(*slot).record->owner};
}

std::optional<AllocationRecord> Memory::release(uint64_t address, Releaser releaser, const Release& how) {
  const std::lock_guard lock(mutex_);
  const auto found = addresses_.find(address);
  if (found == addresses_.end()) return std::nullopt;
  const AllocationRecord allocation = *found->second;
  Buffer buffer = buffer_of(allocation);
  // A host pool's memory goes back through the device's calls.
  const bool is_of_a_pool = buffer.kind == Kind::pinned && allocation.block != 0 && releaser == Releaser::device_free;
  if (releaser_of(buffer.kind) != releaser && !is_of_a_pool) return std::nullopt;
  save_peak_map(*site_of(allocation).context, 1.02);
  remove(found->second);
  addresses_.take(found);
  buffer.release = how;
  if (how.is_remembered) freed_.add(buffer);
  return allocation;
}

void Memory::undo_release(const AllocationRecord& allocation) {
  const std::lock_guard lock(mutex_);
  evict_overlapping(allocation.address, allocation.bytes);
  index(allocations_.restore(allocation), false);
  allocations_.update_peaks(*site_of(allocation).context);
}

void Memory::retain_handle(uint64_t handle) {
  const std::lock_guard lock(mutex_);
  if (const auto found = handles_.find(handle); found != handles_.end()) ++found->second.references;
}

void Memory::drop_reference(uint64_t handle) {
  const auto found = handles_.find(handle);
  if (found == handles_.end() || --found->second.references > 0) return;
  if (found->second.slot->bytes > 0) save_peak_map(*site_of(*found->second.slot).context, 1.02);
  remove(found->second.slot);
  handles_.erase(found);
}

void Memory::release_handle(uint64_t handle) {
  const std::lock_guard lock(mutex_);
  drop_reference(handle);
}

void Memory::map(uint64_t address, uint64_t bytes, uint64_t handle, StackId stack) {
  const std::lock_guard lock(mutex_);
  evict_overlapping(address, bytes);
  const auto found = handles_.find(handle);
  if (found != handles_.end()) ++found->second.references;
  const Library owner = found != handles_.end() ? site_of(*found->second.slot).record->owner : Library::program;
  mappings_[address] = {{address, bytes, Kind::virtual_memory, stack, {}, owner}, found != handles_.end() ? handle : 0};
}

void Memory::unmap(uint64_t address, uint64_t bytes, StackId stack) {
  const std::lock_guard lock(mutex_);
  for (auto it = mappings_.lower_bound(address); it != mappings_.end() && it->first - address < bytes;
       it = mappings_.erase(it)) {
    it->second.buffer.release.stack = stack;
    freed_.add(it->second.buffer);
    drop_reference(it->second.handle);
  }
}

void Memory::set_pool_reserved(uint64_t pool, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (Context* context = allocations_.backing().set_reserved(pool, bytes)) allocations_.update_peaks(*context);
}

void Memory::close(Context& context, uint32_t context_serial, StackId stack, ContextEnd how) {
  const std::lock_guard lock(mutex_);
  save_peak_map(context, 1.02);
  const auto dies = [&](const AllocationRecord& allocation) {
    return allocation.context_serial == context_serial && dies_with_context(site_of(allocation).record->kind);
  };
  std::erase_if(addresses_, [&](const auto& entry) {
    if (!dies(*entry.second)) return false;
    Buffer buffer = buffer_of(*entry.second);
    buffer.release = {.stack = stack, .with_context = how};
    if (buffer.kind != Kind::registered) freed_.add(buffer);
    remove(entry.second, AllocationTable::Cause::reclaimed);
    return true;
  });
  std::erase_if(handles_, [&](const auto& entry) {
    if (!dies(*entry.second.slot)) return false;
    remove(entry.second.slot, AllocationTable::Cause::reclaimed);
    return true;
  });
  context.record->closed_ns = journal_.touch();
  if (context.record->state == ContextState::live) context.record->state = ContextState::destroyed;
}

void Memory::set_state(Context& context, ContextState state) {
  const std::lock_guard lock(mutex_);
  context.record->state = state;
}

void Memory::note_failure(Context& context) {
  const std::lock_guard lock(mutex_);
  if (context.record->failed_allocations++ > 0) return;
  context.record->at_failure = context.record->now;
  context.record->failure_ns = journal_.touch();
  save_block_map(context, Moment::failure);
}

void Memory::forget_freed(uint64_t address, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  freed_.forget(address, bytes);
}

void Memory::save_block_map(Context& context, Moment moment) {
  BlockMapRecord*& map = context.block_maps[static_cast<size_t>(moment)];
  if (map == nullptr) {
    const auto empty = std::make_unique<BlockMapRecord>();
    empty->context = context.id;
    empty->moment = moment;
    map = journal_.add(*empty);
  }
  map->time_ns = journal_.touch();
  block_layout_locked(context).write_cells(*map, context.record->now.idle_pool_bytes);
}

// A map visits every allocation, so it waits for the peak to have risen, and for enough calls to share the cost.
void Memory::save_peak_map(Context& context, double least_rise) {
  const uint64_t live = context.record->now.live_bytes;
  if (live < context.record->at_peak.live_bytes ||
      static_cast<double>(live) <= static_cast<double>(context.mapped_peak_bytes) * least_rise ||
      (addresses_.size() > 4096 && context.changes_since_map < addresses_.size() / 32)) {
    return;
  }
  context.mapped_peak_bytes = live;
  context.changes_since_map = 0;
  save_block_map(context, Moment::peak);
}

void Memory::save_peak_maps() {
  const std::lock_guard lock(mutex_);
  for (Context* context : contexts_) save_peak_map(*context, 1);
}

}  // namespace cudawatch
