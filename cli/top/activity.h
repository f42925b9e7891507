#pragma once
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reports/symbols/symbolizer.h"

namespace cudawatch::top {

constexpr uint64_t second_ns = 1'000'000'000;
constexpr uint64_t history_ns = 120 * second_ns;

// Bytes in use, from this time until the next level's.
struct Level {
  uint64_t time_ns = 0;
  uint64_t bytes = 0;
};

struct History {
  std::vector<Level> backing;
  std::vector<Level> tensors;
};

struct LineUse {
  std::string place;
  uint64_t bytes = 0;
  uint64_t growth_per_second = 0;
};

// What a process has been doing lately. One that has ended has no rates.
struct Activity {
  std::optional<double> launches_per_second;  // known from the second reading on
  std::vector<LineUse> largest;
  std::vector<LineUse> growing;
  std::vector<History> histories;  // one for each context
};

// Compares the readings of one journal. Time is the process's own, as each snapshot gives it.
class ActivityMeter {
 public:
  Activity measure(const Snapshot& snapshot, Symbolizer::Stacks& stacks);

 private:
  struct Reading {
    uint64_t time_ns = 0;
    uint64_t launches = 0;
    std::vector<uint64_t> bytes;  // by line; later lines held nothing yet
  };

  Reading read(const Snapshot& snapshot, Symbolizer::Stacks& stacks);
  size_t line_of(StackId stack, Symbolizer::Stacks& stacks);
  uint64_t growth_per_second(size_t line) const;
  void extend_histories(const Snapshot& snapshot);

  std::map<std::string, size_t> line_by_place_;
  std::map<StackId, size_t> line_by_stack_;
  std::deque<Reading> readings_;
  std::vector<History> histories_;
};

// The highest level in each of `count` equal parts of the time from `from_ns` to `to_ns`.
std::vector<uint64_t> highest_levels(const std::vector<Level>& levels, uint64_t from_ns, uint64_t to_ns, size_t count);

}  // namespace cudawatch::top
