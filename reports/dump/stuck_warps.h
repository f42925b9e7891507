#pragma once
#include <span>

#include "core/finding.h"
#include "reports/dump/core_dump.h"

namespace cudawatch {

// Adds to a hang the device's lines at which its kernel's warps stand; for a graph, those of any kernel.
void add_stuck_warps(Finding& hang, std::span<const WarpsAt> places);

}  // namespace cudawatch
