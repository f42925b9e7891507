#include "core/model/memory.h"

namespace cudawatch {

Buffer Memory::buffer_of(const AllocationRecord& allocation) const {
  const SiteRecord& site = *site_of(allocation).record;
  return {allocation.address, allocation.bytes, site.kind, site.stack};
}

std::optional<Buffer> Memory::live_at(uint64_t pointer) const {
  const std::lock_guard lock(mutex_);
  if (const auto after = addresses_.upper_bound(pointer); after != addresses_.begin()) {
    if (const Buffer buffer = buffer_of(*std::prev(after)->second); buffer.contains(pointer)) return buffer;
  }
  if (const auto after = mappings_.upper_bound(pointer); after != mappings_.begin()) {
    if (const Buffer& buffer = std::prev(after)->second.buffer; buffer.contains(pointer)) return buffer;
  }
  return std::nullopt;
}

std::optional<Buffer> Memory::freed_at(uint64_t pointer) const {
  if (!freed_.may_hold(pointer)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const Buffer* buffer = freed_.find(pointer);
  return buffer != nullptr ? std::optional(*buffer) : std::nullopt;
}

uint64_t Memory::resident_bytes(int device) const {
  const std::lock_guard lock(mutex_);
  uint64_t bytes = 0;
  for (const Context* context : contexts_) {
    if (context->record->device == device) bytes += context->record->now.backing_bytes() - context->managed_bytes;
  }
  return bytes;
}

bool Memory::has_block(uint64_t block) {
  const std::lock_guard lock(mutex_);
  return allocations_.backing().has_block(block);
}

uint64_t Memory::idle_bytes_of(uint64_t pool) {
  const std::lock_guard lock(mutex_);
  return allocations_.backing().idle_bytes_of(pool);
}

bool Memory::has_mapping_in(uint64_t address, uint64_t bytes) const {
  const std::lock_guard lock(mutex_);
  const auto mapping = mappings_.lower_bound(address);
  return mapping != mappings_.end() && mapping->first - address < bytes;
}

MemoryBreakdown Memory::breakdown(int device) const {
  const std::lock_guard lock(mutex_);
  MemoryBreakdown breakdown;
  for (const Context* context : contexts_) {
    if (context->record->device != device) continue;
    const Usage& usage = context->record->now;
    breakdown.usage.live_bytes += usage.live_bytes;
    breakdown.usage.rounding_bytes += usage.rounding_bytes;
    breakdown.usage.part_empty_bytes += usage.part_empty_bytes;
    breakdown.usage.idle_pool_bytes += usage.idle_pool_bytes;
    breakdown.managed_bytes += context->managed_bytes;
  }
  const uint64_t now_ns = journal_.touch();
  for (const Site& site : allocations_.sites().all()) {
    ContextRecord& context = *site.context->record;
    const SiteRecord& record = *site.record;
    if (context.device != device || record.live_bytes == 0 || !is_on_device(record.kind) ||
        record.kind == Kind::managed) {
      continue;
    }
    breakdown.holders.push_back(
        {record, is_rising(record, {load_relaxed(context.launches), context.allocations, now_ns})});
  }
  return breakdown;
}

BlockLayout Memory::block_layout_locked(const Context& context) const {
  BlockLayout layout;
  const auto visit = [&](const AllocationRecord& allocation) {
    const Site& site = site_of(allocation);
    if (site.context == &context) layout.add(allocation, *site.record);
  };
  for (const auto& entry : addresses_) visit(*entry.second);
  for (const auto& entry : handles_) visit(*entry.second.slot);
  return layout;
}

BlockLayout Memory::block_layout(const Context& context) const {
  const std::lock_guard lock(mutex_);
  return block_layout_locked(context);
}

}  // namespace cudawatch
