#include "core/model/timeline.h"

#include <numeric>

namespace cudawatch {
namespace {

uint64_t level_of(const Sample& sample) {
  return std::accumulate(sample.live_by_owner.begin(), sample.live_by_owner.end(), sample.backing_bytes);
}

}  // namespace

// Each interval keeps its highest sample, so that no peak is lost, and its last, which holds until the next interval.
void Timeline::keep(uint64_t time_ns, uint64_t backing_bytes, const ByOwner& live, uint64_t level) {
  const bool starts_interval = record_->count == 0 || time_ns >= interval_end_ns_;
  if (starts_interval) {
    highest_at_ = record_->count;
    interval_end_ns_ = (time_ns / interval_ns_ + 1) * interval_ns_;
  }
  const bool is_highest = starts_interval || level > highest_;
  if (is_highest) highest_ = level;
  const uint32_t at = is_highest ? highest_at_ : highest_at_ + 1;
  Sample& sample = record_->slots[at];
  sample.time_ns = time_ns;
  sample.backing_bytes = backing_bytes;
  sample.live_by_owner = live;
  record_->count = at + 1;
}

void Timeline::downsample() {
  interval_ns_ *= 2;
  const uint32_t count = std::exchange(record_->count, 0);
  for (uint32_t i = 0; i < count; ++i) {
    const Sample sample = record_->slots[i];
    keep(sample.time_ns, sample.backing_bytes, sample.live_by_owner, level_of(sample));
  }
}

void Timeline::add(Journal& journal, ContextId context, uint64_t time_ns, const Usage& usage, const ByOwner& live) {
  if (record_ == nullptr) {
    // On the heap: the calling thread's stack may be small.
    const auto empty = std::make_unique<TimelineRecord>();
    empty->context = context;
    empty->of_tensors = of_tensors_ ? 1 : 0;
    record_ = journal.add(*empty);
  }
  while (record_->count == record_->slots.size()) downsample();
  const uint64_t backing_bytes = of_tensors_ ? 0 : usage.backing_bytes();
  keep(time_ns, backing_bytes, live, backing_bytes + usage.live_bytes);
}

}  // namespace cudawatch
