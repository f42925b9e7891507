#pragma once
#include <string>
#include <vector>

#include "core/snapshot.h"
#include "reports/dump/core_dump.h"

namespace cudawatch {

struct BlamedLaunch {
  std::string symbol;
  Finding finding;
};

// The candidates that fit the dump, most likely first.
std::vector<BlamedLaunch> matching_candidates(const Finding& suspects, const DeviceFault& fault);

// For a kernel that is no candidate: where each of its configurations that fits the dump was first launched,
// or failing those, where the kernel was.
std::vector<BlamedLaunch> first_launches(const DeviceFault& fault, const Snapshot& snapshot);

// The finding of the first launch, which names the others.
Finding finding_among(const std::vector<BlamedLaunch>& launches);

}  // namespace cudawatch
