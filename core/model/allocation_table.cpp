#include "core/model/allocation_table.h"

namespace cudawatch {

AllocationRecord* AllocationTable::place(const AllocationRecord& allocation) {
  if (free_slots_.empty()) {
    AllocationSlab* slab = journal_.add(*std::make_unique<AllocationSlab>());
    for (AllocationRecord& slot : slab->slots) free_slots_.push_back(&slot);
  }
  AllocationRecord* slot = free_slots_.back();
  free_slots_.pop_back();
  // The site goes in last, so that a kill never leaves half an allocation.
  AllocationRecord unnamed = allocation;
  unnamed.site = SiteId::none;
  unnamed.scope = scopes_.hold(allocation.scope);
  *slot = unnamed;
  std::atomic_ref(slot->site).store(allocation.site, std::memory_order_release);

  const Site& site = sites_[allocation.site];
  ContextRecord& totals = *site.context->record;
  if (is_on_host(site.record->kind)) totals.pinned_bytes += allocation.bytes;
  if (is_on_device(site.record->kind)) {
    totals.now.live_bytes += allocation.bytes;
    meter_.count_allocation(site.record->owner, static_cast<int64_t>(allocation.bytes));
    site.context->live_by_owner[static_cast<size_t>(site.record->owner)] += allocation.bytes;
    backing_.add(*site.context, site.record->kind, allocation);
  }
  return slot;
}

AllocationRecord* AllocationTable::add(Context& context, StackId stack, Kind kind, AllocationRecord allocation) {
  const Site site = sites_.find_or_add(context, stack, kind);
  allocation.site = site.id;
  allocation.time_ns = journal_.touch();
  if (is_memory(kind)) ++context.record->allocations;
  site.grow(allocation.bytes, allocation.time_ns);
  return place(allocation);
}

AllocationRecord* AllocationTable::restore(const AllocationRecord& allocation) {
  const Site& site = sites_[allocation.site];
  if (is_memory(site.record->kind)) --site.context->record->frees;
  site.restore(allocation.bytes);
  return place(allocation);
}

void AllocationTable::remove(AllocationRecord* slot, Cause cause) {
  const Site& site = sites_[slot->site];
  ContextRecord& totals = *site.context->record;
  slot->site = SiteId::none;
  free_slots_.push_back(slot);
  scopes_.release(slot->scope);
  site.shrink(slot->bytes);
  if (cause == Cause::reclaimed) {
    ++site.record->reclaimed_count;
    site.record->reclaimed_bytes += slot->bytes;
  } else if (is_memory(site.record->kind)) {
    ++totals.frees;
  }
  if (is_on_host(site.record->kind)) totals.pinned_bytes -= slot->bytes;
  if (is_on_device(site.record->kind)) {
    totals.now.live_bytes -= slot->bytes;
    meter_.count_allocation(site.record->owner, -static_cast<int64_t>(slot->bytes));
    site.context->live_by_owner[static_cast<size_t>(site.record->owner)] -= slot->bytes;
    backing_.remove(site.record->kind, *slot);
  }
}

void AllocationTable::update_peaks(Context& context, uint64_t now_ns) {
  ContextRecord& totals = *context.record;
  if (totals.now.live_bytes > totals.at_peak.live_bytes) {
    totals.at_peak = totals.now;
    totals.peak_ns = now_ns;
    ++totals.peak_number;
  }
  totals.peak_backing_bytes = std::max(totals.peak_backing_bytes, totals.now.backing_bytes());
  totals.peak_pinned_bytes = std::max(totals.peak_pinned_bytes, totals.pinned_bytes);
  context.timeline.add(journal_, context.id, now_ns, totals.now, context.live_by_owner);
  ++context.changes_since_map;
}

}  // namespace cudawatch
