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

struct Suspect {
  Launch launch;
  uint64_t frees = 0;
  StackId graph_stack = StackId::none;
  bool in_graph = false;
};

struct Suspects {
  std::vector<Suspect> launches;  // oldest first, without repeats
  size_t streams = 0;
  uint64_t forgotten = 0;
  bool unmarked = false;  // some stream had no marks to narrow it down

  // Of the kernel and its line, though perhaps not of which of its launches.
  bool is_certain() const;
};

// The launches that may have been running when a context faulted.
Suspects find_suspects(std::span<const StreamLog* const> streams);

}  // namespace cudawatch
