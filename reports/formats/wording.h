#pragma once
// The sentences that several formats share.
#include <set>
#include <string>
#include <vector>

#include "reports/report.h"

namespace cudawatch {

// "add.cu:31 in main", "main (app+0x1a2b)" or "app+0x1a2b".
std::string place_text(const Place& place);

// "add.cu:31 in main, via cublasCreate"; empty for an empty stack.
std::string site_text(const CallStack& stack);

// "error[launch-grid]".
std::string tag_text(const Finding& finding);

// The lines between a finding's message and its hint: where, what followed, how often and in which processes.
std::vector<std::string> explanation(const Report& report, const ReportFinding& item);

// The message, the explanation and the hint, one to a line.
std::string description(const Report& report, const ReportFinding& item);

struct StackLine {
  std::string text;
  bool is_users = false;
};

// The user's innermost frames, with each stretch of other frames folded into one line.
std::vector<StackLine> folded_stack(const CallStack& stack);

// "1 error, 2 warnings" or "no findings".
std::string tally_text(const Report& report);

// "no violations" or "failed: 2 violations". Not "passed", since the program may have failed by itself.
std::string verdict_text(const Report& report);

// Names the processes that have not ended; empty if all have.
std::string running_text(const Report& report);

// Lists the runs of a report that merges several, newest first.
std::string runs_text(const Report& report);

// Why some of these findings have no source line; empty if they all have one.
std::string missing_lines_text(const Report& report, std::span<const ReportFinding> findings);

// What the suppressions and the baseline did, and what limits the report.
std::vector<std::string> remarks(const Report& report);

// "pid 12", or "pid 12 (rank 3) on node7" when that tells processes apart.
std::string process_text(const Report& report, const ProcessReport& process);
std::string ending_text(const ProcessReport& process);

// "GPU 0 (NVIDIA H200)".
std::string device_text(const ContextReport& context);

// "2025-01-31T12:00:00Z".
std::string time_text(uint64_t unix_ns);

// "0-3, 7".
std::string ranges_text(const std::set<int64_t>& numbers);

// "stream 2: 3.10 s in scale, launched at app.cu:9 in main; 4 more queued".
std::string stream_text(const StreamReport& stream);

// "3.10 s in cudaDeviceSynchronize at app.cu:10 in main", or "since" if it has returned.
std::string call_text(const CallReport& call);

}  // namespace cudawatch
