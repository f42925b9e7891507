#pragma once
#include <vector>

#include "core/snapshot.h"

namespace cudawatch::top {

// What the start of a journal says about its process.
struct Glance {
  ProcessInfo info;
  Ending ending = Ending::killed;
  uint64_t duration_ns = 0;

  uint64_t end_unix_ns() const { return info.started_unix_ns + duration_ns; }
};

constexpr size_t most_ended_processes = 8;

// The positions of the processes to show, in the order to show them: every live one, or else the last to end; the
// other ranks of their jobs; and the last few that shared their run or their time, or ended after `since_unix_ns`.
std::vector<size_t> recent_processes(const std::vector<const Glance*>& all, uint64_t since_unix_ns);

}  // namespace cudawatch::top
