#pragma once
#include <memory>

#include "cli/top/overview.h"
#include "cli/top/recent.h"
#include "reports/findings.h"

namespace cudawatch::top {

// One journal, which is read again only if it may have changed.
class FollowedJournal {
 public:
  explicit FollowedJournal(std::string path) : path_(std::move(path)) {}

  // Reads no more than its start. Null if it is unreadable.
  const Glance* glance(uint64_t now_unix_ns);

  // Reads the rest, and adds the process and its findings. Call glance() first.
  void add_to(Overview& overview, FindingMerger& findings, Symbolizer& symbolizer);

  // Frees what add_to() keeps.
  void put_away();

  // True if it is live, or was written so lately that it may be live where /proc does not show it.
  bool may_change(uint64_t now_unix_ns) const;

  // "path: cause", or empty.
  const std::string& problem() const { return problem_; }

 private:
  struct Contents {
    Contents(Snapshot read, Symbolizer& symbolizer) : snapshot(std::move(read)), stacks(symbolizer, snapshot) {}

    Snapshot snapshot;
    Symbolizer::Stacks stacks;
    std::vector<Finding> findings;
    ProcessReport process;
    Activity activity;
  };

  // A process in a container or on another node is known to live only by its clock, which its watchdog advances.
  struct Pulse {
    uint64_t clock_ns = 0;
    uint64_t changed_unix_ns = 0;
    uint64_t longest_gap_ns = 0;  // 0 until the clock has moved
  };

  bool has_pulse(uint64_t clock_ns, uint64_t now_unix_ns);
  void read(Symbolizer& symbolizer, bool runs_elsewhere);
  void refuse(std::string_view cause);

  std::string path_;
  std::string problem_;
  uint64_t stamp_ = 0;
  std::optional<Glance> glance_;
  std::optional<Pulse> pulse_;
  bool is_stale_ = true;
  std::unique_ptr<Contents> contents_;
  ActivityMeter meter_;
};

}  // namespace cudawatch::top
