#include "core/model/block_layout.h"

#include <algorithm>
#include <utility>

namespace cudawatch {
namespace {

// An even number that leaves a cell for idle pool memory.
constexpr size_t most_cells = std::tuple_size_v<decltype(BlockMapRecord::slots)> - 2;

}  // namespace

void PartUsedBlocks::add(const PartUsedBlocks& more) {
  blocks += more.blocks;
  allocations += more.allocations;
  live_bytes += more.live_bytes;
  waste_bytes += more.waste_bytes;
}

void BlockLayout::BlockRun::add(const BlockRun& next) {
  cell.bytes += next.cell.bytes;
  cell.live_bytes += next.cell.live_bytes;
  cell.blocks += next.cell.blocks;
  allocations += next.allocations;
  if (next.largest_bytes < largest_bytes) return;
  largest_bytes = next.largest_bytes;
  cell.site = next.cell.site;
  stack = next.stack;
}

void BlockLayout::add(const AllocationRecord& allocation, const SiteRecord& site) {
  if (!is_on_device(site.kind)) return;
  // A pool's small allocations are gathered by address, as if it had blocks.
  const uint64_t key = site.kind == Kind::pooled ? ~(allocation.address / (2 * MiB)) : allocation.block;
  if (std::exchange(block_key_, key) != key || key == 0) close_block();
  block_.add({{.live_bytes = allocation.bytes, .site = allocation.site}, 1, allocation.bytes, site.stack});
  block_.cell.bytes = std::max(allocation.block_bytes, block_.cell.live_bytes);
  block_.cell.blocks = 1;
}

void BlockLayout::close_block() {
  const BlockRun block = std::exchange(block_, {});
  if (block.allocations == 0) return;
  if (const uint64_t waste = block.cell.bytes - block.cell.live_bytes; waste > 0) {
    part_used_[block.stack].add({1, block.allocations, block.cell.live_bytes, waste});
  }
  if (!cells_.empty() && cells_.back().cell.blocks < blocks_per_cell_) return cells_.back().add(block);
  if (cells_.size() == most_cells) {
    for (size_t i = 0; i < most_cells / 2; ++i) {
      cells_[2 * i].add(cells_[2 * i + 1]);
      cells_[i] = cells_[2 * i];
    }
    cells_.resize(most_cells / 2);
    blocks_per_cell_ *= 2;
  }
  cells_.push_back(block);
}

BlockLayout BlockLayout::closed() const {
  BlockLayout layout = *this;
  layout.close_block();
  return layout;
}

std::map<StackId, PartUsedBlocks> BlockLayout::part_used() const { return closed().part_used_; }

void BlockLayout::write_cells(BlockMapRecord& map, uint64_t idle_pool_bytes) const {
  const BlockLayout layout = closed();
  size_t count = 0;
  for (const BlockRun& run : layout.cells_) map.slots[count++] = run.cell;
  if (idle_pool_bytes > 0) map.slots[count++] = {.bytes = idle_pool_bytes, .blocks = 1};
  map.count = count;
}

}  // namespace cudawatch
