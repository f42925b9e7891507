#pragma once
// Where the progress marks of a graph go, and what their counters say of a replay.
#include <cstdint>
#include <memory>
#include <vector>

namespace cudawatch {

// One of a graph's nodes, of any type. A list of them has each after those that it needs.
struct GraphStep {
  std::vector<uint32_t> needs;
  uint64_t place = 0;    // the same for one kernel from one line; 0 if the node runs no kernel
  bool is_small = true;  // it may take less time than a mark
};

class GraphProgress {
 public:
  // Marks `beside` the steps hold nothing up, but may lag. Marks `in_line` run the steps one at a time.
  enum class Placing { beside, in_line };

  // A lane is a series of steps that each need the one before. Its marks follow one another, and share a counter.
  static constexpr uint32_t lanes = 8;
  static constexpr uint32_t finished = UINT32_MAX;

  struct Mark {
    uint32_t step;
    uint32_t lane;

    uint32_t value() const { return step + 1; }
  };

  // The counters, one for each lane, are 0 between replays.
  GraphProgress(std::vector<GraphStep> all, Placing how, std::shared_ptr<uint32_t> counters);

  // For each step, how many marks that have not come stand before it. Those with 0 may be running.
  std::vector<uint32_t> distances() const;

  // Changes whenever a mark comes.
  uint64_t position() const;

  const Placing placing;
  const std::vector<GraphStep> steps;
  const std::vector<Mark> marks;  // by step

 private:
  uint32_t counter(uint32_t lane) const;

  const std::shared_ptr<uint32_t> counters_;
};

}  // namespace cudawatch
