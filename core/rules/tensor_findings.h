#pragma once
#include "core/rules/state_rules.h"

namespace cudawatch::rules {

// Growth inside pools, what the program's own pools never got back, and notes on pools that could not be followed.
std::vector<Finding> tensor_findings(const Snapshot& snapshot, const OriginOf& origin, bool has_exited);

// Whether tensors speak for a site's blocks, which then only show how the pool happened to grow.
bool is_block_of_followed_pool(const SiteRecord& site, const Snapshot& snapshot);

}  // namespace cudawatch::rules
