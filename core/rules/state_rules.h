#pragma once
#include <functional>
#include <vector>

#include "core/snapshot.h"
#include "core/text.h"

namespace cudawatch {

// Reports answer from symbols; the library, left alone, answers from module names.
using OriginOf = std::function<Origin(StackId)>;

// The findings that follow from a process's last state: growth, leak, fragmentation at exit, and crash.
std::vector<Finding> state_findings(const Snapshot& snapshot, const OriginOf& origin);

// The snapshot's own findings, with handled failures lowered to notes, and then state_findings().
std::vector<Finding> all_findings(const Snapshot& snapshot, const OriginOf& origin);

constexpr uint64_t least_growth_bytes = 64 * MiB;
constexpr uint64_t least_growth_count = 20;

}  // namespace cudawatch
