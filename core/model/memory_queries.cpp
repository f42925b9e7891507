#include "core/model/memory.h"

namespace cudawatch {

Buffer Memory::buffer_of(const AllocationRecord& allocation) const {
  const SiteRecord& site = *site_of(allocation).record;
  return {allocation.address, allocation.bytes, site.kind, site.stack, {}, site.owner};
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

std::optional<Site> Memory::site_at(uint64_t pointer) const {
  const std::lock_guard lock(mutex_);
  if (const auto after = addresses_.upper_bound(pointer); after != addresses_.begin()) {
    const AllocationRecord& allocation = *std::prev(after)->second;
    if (buffer_of(allocation).contains(pointer)) return site_of(allocation);
  }
  const auto after = mappings_.upper_bound(pointer);
  if (after == mappings_.begin() || !std::prev(after)->second.buffer.contains(pointer)) return std::nullopt;
  const auto handle = handles_.find(std::prev(after)->second.handle);
  return handle != handles_.end() ? std::optional(site_of(*handle->second.slot)) : std::nullopt;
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
  breakdown.pool = largest_pool(device, breakdown.holders);
  return breakdown;
}

std::optional<PoolUse> Memory::largest_pool(int device, const std::vector<MemoryBreakdown::Holder>& blocks) const {
  std::map<Library, PoolUse> pools;
  for (const Tensors::Holder& holder : tensors.holders(device)) {
    if (!is_framework(holder.site.owner)) continue;
    PoolUse& pool = pools[holder.site.owner];
    pool.framework = holder.site.owner;
    pool.allocated_bytes += holder.site.live_bytes;
    pool.holders.push_back(holder);
  }
  if (pools.empty()) return std::nullopt;
  PoolUse pool =
      std::ranges::max_element(pools, {}, [](const auto& entry) { return entry.second.allocated_bytes; })->second;
  for (const MemoryBreakdown::Holder& block : blocks) {
    if (block.site.owner != pool.framework) continue;
    pool.reserved_bytes += block.site.live_bytes;
    if (block.site.kind != Kind::plain) pool.kind = block.site.kind;
  }
  pool.largest_free_bytes = largest_gap_in(pool.framework, device);
  return pool;
}

uint64_t Memory::largest_gap_in(Library framework, int device) const {
  const auto is_its = [&](const AllocationRecord& allocation) {
    const Site& site = site_of(allocation);
    return site.record->owner == framework && site.context->record->device == device && is_on_device(site.record->kind);
  };
  std::vector<Buffer> blocks;
  // A tensor can span mappings that adjoin.
  for (const auto& [address, mapping] : mappings_) {
    const auto handle = handles_.find(mapping.handle);
    if (handle == handles_.end() || !is_its(*handle->second.slot)) continue;
    if (blocks.empty() || blocks.back().end() != address) blocks.push_back({address});
    blocks.back().bytes += mapping.buffer.bytes;
  }
  for (const auto& [address, allocation] : addresses_) {
    if (is_its(*allocation)) blocks.push_back(buffer_of(*allocation));
  }

  const std::vector<Tensors::Tensor> live = tensors.all_at(tensors.clock());
  uint64_t largest = 0;
  for (const Buffer& block : blocks) {
    uint64_t free_from = block.address;
    auto tensor = std::ranges::lower_bound(live, block.address, {}, &Tensors::Tensor::address);
    for (; tensor != live.end() && block.contains(tensor->address); ++tensor) {
      largest = std::max(largest, tensor->address - std::min(tensor->address, free_from));
      free_from = tensor->address + tensor->bytes;
    }
    largest = std::max(largest, block.end() - std::min(block.end(), free_from));
  }
  return largest;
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
