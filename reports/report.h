#pragma once
// The one model that every format renders. All its text has been through printable(), so it is valid UTF-8 with no
// control characters, and a format need only escape its own syntax.
#include <optional>
#include <string>
#include <vector>

#include "core/snapshot.h"
#include "reports/call_stack.h"

namespace cudawatch {

// The largest few of something, and how many there were.
template <class Item>
struct Top {
  std::vector<Item> items;
  uint64_t total = 0;

  uint64_t left_out() const { return total - items.size(); }
};

struct SiteReport {
  SiteRecord record;
  StackRef stack;
  Library owner = Library::program;
  uint64_t bytes_at_peak = 0;
};

struct AllocationReport {
  AllocationRecord record;
  Kind kind = Kind::plain;
  StackRef stack;
};

// The limit of the device or the kernel that a launch came closest to, or went furthest past.
struct NearestLimit {
  std::string_view name;
  uint64_t value = 0;
  uint64_t limit = 0;

  double share() const { return limit == 0 ? 0 : static_cast<double>(value) / static_cast<double>(limit); }
};

struct ConfigurationReport {
  ConfigurationRecord record;
  StackRef stack;
  NearestLimit nearest;
};

struct KernelReport {
  KernelRecord record;
  std::string name;
  std::string symbol;
  Top<ConfigurationReport> configurations;
};

struct BlockReport {
  BlockCell cell;
  StackRef stack;
};

struct BlockMapReport {
  Moment moment = Moment::peak;
  uint64_t time_ns = 0;
  std::vector<BlockReport> cells;
};

struct StreamReport {
  StreamRecord record;
  std::string work;  // a kernel's name, "a graph" or "a wait for a host callback"; empty if the stream is idle
  StackRef stack;
};

// A thread's latest call, or the process's last one before a pause.
struct CallReport {
  std::string api;
  StackRef stack;
  bool is_inside = false;
  uint64_t from_ns = 0;  // when it began or returned
  uint64_t to_ns = 0;    // when the next one did, or else the process's last moment
  int64_t thread = 0;
};

struct ContextReport {
  ContextRecord record;
  std::string device_name;
  std::vector<Sample> timeline;
  std::vector<Sample> tensor_timeline;
  std::vector<BlockMapReport> block_maps;
  std::vector<StreamReport> streams;
  Top<SiteReport> sites;              // by bytes at the peak or at the end
  Top<SiteReport> tensor_sites;       // the same, at the tensors' own peak
  Top<AllocationReport> allocations;  // live at the end, by size
  Top<KernelReport> kernels;          // those with refused launches, then by launches
};

struct ProcessReport {
  ProcessInfo info;
  std::string command;  // quoted as a shell would need it
  std::string journal;
  Ending ending = Ending::killed;
  int exit_status = 0;
  uint64_t duration_ns = 0;
  bool saw_wrappers = false;
  bool saw_cupti = false;
  bool incomplete = false;
  std::vector<ContextReport> contexts;
  std::vector<CallReport> threads;  // the latest first
  std::vector<CallReport> pauses;
};

// One process's and context's share of a finding.
struct Occurrence {
  size_t process = 0;  // in Report::processes
  ContextId context = ContextId::none;
  uint64_t time_ns = 0;
  uint64_t count = 1;
  uint64_t unfreed_bytes = 0;  // what it adds to the total that --max-leak limits
  uint64_t lasted_ns = 0;
  std::string scope;
};

// What --rerun did about a finding.
struct RerunResult {
  enum class Outcome { settled, no_further, not_repeated, different, failed, declined };

  Check check = Check::none;
  Outcome outcome = Outcome::settled;
  std::string run_id;  // empty if it was declined
  std::string sentence;
};

struct ReportFinding {
  Finding finding;  // the gravest or largest occurrence, with the counts of all; its ids mean nothing here
  StackRef stack = empty_stack();
  std::vector<StackRef> related;        // one for each of finding.related
  std::vector<Occurrence> occurrences;  // the first is the one that `finding` describes
  std::string fingerprint;

  std::string suppressed_by;
  bool known = false;  // the baseline has it
  bool violation = false;
  std::vector<RerunResult> reruns;
};

struct RunReport {
  std::string id;
  uint64_t started_unix_ns = 0;
  size_t processes = 0;
};

struct SuppressionUse {
  std::string text;
  size_t line = 0;
  size_t findings = 0;
};

struct Verdict {
  size_t violations = 0;
  std::vector<std::string> obstacles;  // why the run cannot pass, whatever its findings
  std::string suppressions_file;
  std::vector<SuppressionUse> suppressions;
  std::string baseline_file;
  size_t fixed = 0;  // findings of the baseline that did not recur

  bool passed() const { return violations == 0 && obstacles.empty(); }
};

struct Report {
  std::vector<RunReport> runs;  // oldest first
  std::vector<ProcessReport> processes;
  std::vector<ReportFinding> findings;  // violations first; then errors, warnings, notes
  std::vector<ReportFinding> suppressed;
  std::vector<std::string> unreadable;       // "path: cause"
  std::vector<std::string> symbol_problems;  // modules whose frames have no names, and why
  Verdict verdict;
};

}  // namespace cudawatch
