#pragma once
#include "core/finding.h"
#include "core/model/arguments.h"
#include "core/model/suspects.h"
#include "core/rules/rerun.h"

namespace cudawatch::rules {

// A stream that has been stuck for this long is worth a warning if the program is ended.
constexpr uint64_t least_hang_ns = 2'000'000'000;

struct Hang {
  enum class Stage { stuck, overdue, finished };

  Stage stage = Stage::stuck;
  uint64_t lasted_ns = 0;
  bool is_dumped = false;  // once it is overdue
  bool is_collective = false;
  ContextId context = ContextId::none;
  std::vector<Submission> stuck;      // several if only the last has a mark
  std::optional<RunningNodes> nodes;  // if the first is a graph
  uint64_t waiting_in_stream = 0;
  std::vector<Submission> queued_streams;  // the first work of each stream that it holds up
  std::vector<Launch> releasers;           // unfinished kernels that are given the value that it waits for
  StackId callback = StackId::none;        // the function that has not returned
  std::vector<ThreadRecord> threads;

  // Of the same kernel, or from the same line if it is a graph.
  uint64_t earlier_launches = 0;
  uint64_t earlier_longest_ns = 0;
  uint64_t resident_blocks = 0;  // at most; 0 if unknown, or if a launch of this shape has finished before
};

// Whether the work waits for other ranks.
bool is_collective(const Submission& work);

Finding hang(const Hang& hang, const Rerun& rerun, const Memory& memory, const StackTable& stacks);

}  // namespace cudawatch::rules
