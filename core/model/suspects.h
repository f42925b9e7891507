#pragma once
#include <span>
#include <vector>

#include "core/model/stream_log.h"

namespace cudawatch {

struct BusyStream {
  const StreamLog* stream;
  StreamLog::Pending pending;

  const Submission& first() const { return pending.candidates.front(); }

  // Whether an event keeps its first unfinished work from starting before the other stream's has finished.
  bool awaits_event_of(const BusyStream& other) const;

  // The same for the legacy stream's implicit order, between streams of one context.
  bool implicitly_follows(const BusyStream& other) const;
};

// The kernels of a graph that a replay may have got to.
struct RunningNodes {
  // With `lag`, also those that are up to so many marks further on.
  RunningNodes(const Graph& graph, uint32_t lag);

  std::vector<std::pair<const Launch*, uint32_t>> launches;  // each with its distance; see GraphProgress
  bool has_more = false;                                     // that have not finished, further on
  bool has_other_node = false;                               // that may be running, and is no kernel
};

struct Suspect {
  Launch launch;
  uint64_t frees = 0;
  StackId graph_stack = StackId::none;
  bool in_graph = false;
  uint32_t distance = 0;  // more than 0 if it is guilty only should its graph's marks have lagged
};

struct Suspects {
  std::vector<Suspect> launches;  // oldest first, without repeats
  size_t streams = 0;
  uint64_t forgotten = 0;
  bool unmarked = false;         // some stream had no marks to narrow it down
  bool shares_marks = false;     // some stream had a mark only for several launches
  bool may_lag = false;          // a graph has unfinished kernels past those listed, and marks that can lag
  bool is_past_waiting = false;  // --blame sync would not tell a graph's suspects apart
  std::string_view graph_unmarked_because;

  // Of the kernel and its line, though perhaps not of which of its launches.
  bool is_certain() const;
};

// The launches that may have been running when a context faulted.
Suspects find_suspects(std::span<const StreamLog* const> streams);

}  // namespace cudawatch
