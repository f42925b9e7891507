#pragma once
#include "core/journal/writer.h"

namespace cudawatch {

// A context's memory over time, in a fixed number of samples. When they run out, each comes to cover twice as long.
class Timeline {
 public:
  using ByOwner = decltype(Sample::live_by_owner);

  explicit Timeline(bool of_tensors) : of_tensors_(of_tensors) {}

  // In parts, since this follows every allocation and free, and a whole Sample is large to build.
  void add(Journal& journal, ContextId context, uint64_t time_ns, const Usage& usage, const ByOwner& live);

 private:
  void keep(uint64_t time_ns, uint64_t backing_bytes, const ByOwner& live, uint64_t level);
  void downsample();

  bool of_tensors_;
  TimelineRecord* record_ = nullptr;
  uint64_t interval_ns_ = 1000;
  uint64_t interval_end_ns_ = 0;
  uint64_t highest_ = 0;  // in the last interval
  uint32_t highest_at_ = 0;
};

}  // namespace cudawatch
