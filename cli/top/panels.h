#pragma once
// The parts of the screen, each in a file of its name.
#include "cli/top/overview.h"
#include "cli/top/rows.h"

namespace cudawatch::top {

// A heading and a row for each process. Those far from the selected one give way first, so the table scrolls.
Rows process_table(const Overview& overview, std::optional<size_t> selected, const Canvas& canvas);

// One process's memory, streams, threads and lines.
Rows process_details(const Overview& overview, size_t index, const Canvas& canvas);

// The findings, and what could not be read. Explanations give way before messages do.
Rows finding_list(const Report& report, const Canvas& canvas);

// Those with work, in all contexts: the longest running first.
struct BusyStream {
  const StreamReport* stream;
  const ContextReport* context;
  Tone tone;
};
std::vector<BusyStream> busy_streams(const ProcessReport& process);

}  // namespace cudawatch::top
