#pragma once
#include <span>
#include <string>

#include "core/snapshot.h"

namespace cudawatch::rules {

// Tensors that pile up together, from one site or from all those of an autograd graph.
struct TensorPile {
  enum class Count { all, kept };  // from earlier steps

  // Counts what the sites held at that launch, or else what they hold now.
  explicit TensorPile(std::span<const SiteRecord> all, Count what = Count::all, uint64_t launches = UINT64_MAX);

  // What to do about it.
  std::string hint(const Keeper* keeper) const;

  SiteRecord largest;  // the site that holds the most
  uint64_t bytes = 0;
  uint64_t count = 0;
  uint64_t bytes_a_step = 0;
  uint64_t steps = 0;  // that added to it
  size_t sites = 0;
};

// Null if the stack's tensors were not looked for, or not found.
const Keeper* keeper_of(StackId stack, const Snapshot& snapshot);
void add_keeper(Finding& finding, const Keeper& keeper);

}  // namespace cudawatch::rules
