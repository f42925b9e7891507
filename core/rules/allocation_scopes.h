#pragma once
#include "core/snapshot.h"

namespace cudawatch::rules {

// Gives each leak and growth the scope of its largest live allocation, or of the tensor with which it last grew.
void add_allocation_scopes(std::vector<Finding>& findings, const Snapshot& snapshot);

}  // namespace cudawatch::rules
