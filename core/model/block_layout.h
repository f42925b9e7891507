#pragma once
#include <map>
#include <vector>

#include "core/journal/format.h"

namespace cudawatch {

// Blocks with room to spare, and what is live in them.
struct PartUsedBlocks {
  uint64_t blocks = 0;
  uint64_t allocations = 0;
  uint64_t live_bytes = 0;
  uint64_t waste_bytes = 0;

  void add(const PartUsedBlocks& more);
};

// Groups live allocations by the driver's block, in memory that does not grow with their number. One that has no
// block, as in a pool, counts as a full one.
class BlockLayout {
 public:
  // Call in address order, which brings a block's allocations together.
  void add(const AllocationRecord& allocation, const SiteRecord& site);

  // By the stack of each block's largest allocation, which is taken to hold it.
  std::map<StackId, PartUsedBlocks> part_used() const;

  // Writes the cells, in which neighbours are merged if there are too many.
  void write_cells(BlockMapRecord& map, uint64_t idle_pool_bytes) const;

 private:
  struct BlockRun {
    BlockCell cell;
    uint64_t allocations = 0;
    uint64_t largest_bytes = 0;
    StackId stack = StackId::none;  // of the largest allocation

    void add(const BlockRun& next);
  };

  void close_block();
  BlockLayout closed() const;

  BlockRun block_;
  uint64_t block_key_ = 0;
  std::vector<BlockRun> cells_;
  uint32_t blocks_per_cell_ = 1;
  std::map<StackId, PartUsedBlocks> part_used_;
};

}  // namespace cudawatch
