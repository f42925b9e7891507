#include "core/model/stream_log.h"

namespace cudawatch {
namespace {

// With marks the guilty launch is the oldest unfinished one, so a ring must cover the driver's whole queue.
constexpr size_t marked_ring = 4096;
constexpr size_t unmarked_ring = 256;
constexpr size_t least_ring = 8;

// All rings together, which bounds them to a few MiB however many streams there are. Large rings stop growing first,
// so that later streams still get small ones.
constexpr size_t all_rings = 24576;
constexpr size_t all_rings_before_large_ones_stop = 12288;
std::atomic<size_t> ring_entries = 0;

std::atomic<uint64_t> logs_made = 0;

}  // namespace

StreamLog::StreamLog() : id(++logs_made) {}

StreamLog::~StreamLog() { ring_entries -= ring_.size(); }

void StreamLog::count_marks_at(uint32_t* counter) {
  const std::lock_guard lock(mutex_);
  counter_ = counter;
}

uint64_t StreamLog::finished() const {
  if (counter_ == nullptr) return known_finished_;
  // The counter holds the low half of a sequence number that is at most last().
  const uint32_t behind = static_cast<uint32_t>(last()) - std::atomic_ref(*counter_).load(std::memory_order_acquire);
  return std::max(known_finished_, last() - std::min<uint64_t>(last(), behind));
}

// The counter is read only here, when the ring looks full: the GPU's writes keep it out of the cache.
void StreamLog::evict_overlapping(bool marked) {
  if (marked) known_finished_ = finished();
  const bool nearly_full = last() - known_finished_ >= ring_.size() / 2;
  const size_t budget = ring_.size() < unmarked_ring ? all_rings : all_rings_before_large_ones_stop;
  if (!ring_.empty() && (!nearly_full || ring_.size() >= (marked ? marked_ring : unmarked_ring) ||
                         ring_entries.load(std::memory_order_relaxed) + ring_.size() > budget)) {
    return;
  }
  std::vector<Submission> larger(std::max(least_ring, ring_.size() * 2));
  for (uint64_t sequence = oldest_held(); sequence <= last(); ++sequence) {
    larger[sequence & (larger.size() - 1)] = std::move(at(sequence));
  }
  ring_entries += larger.size() - ring_.size();
  ring_ = std::move(larger);
}

// A graph that is updated between replays is a large new copy each time.
void StreamLog::drop_finished_graphs() {
  known_finished_ = finished();
  for (uint64_t sequence = std::max(oldest_held(), graphs_dropped_ + 1); sequence <= known_finished_; ++sequence) {
    at(sequence).graph = nullptr;
  }
  graphs_dropped_ = known_finished_;
}

uint64_t StreamLog::push(const Submission& submission) {
  const std::lock_guard lock(mutex_);
  if (submission.graph) drop_finished_graphs();
  has_marks_ = has_marks_ || submission.marked;
  if (last() - known_finished_ >= ring_.size()) evict_overlapping(has_marks_);
  const uint64_t sequence = last() + 1;
  Submission& entry = at(sequence);
  // Assigning into the old string reuses its memory.
  entry.launch.arguments.assign(submission.launch.arguments, 0, caps::argument_bytes);
  entry.launch.kernel = submission.launch.kernel;
  entry.launch.shape = submission.launch.shape;
  entry.launch.stack = submission.launch.stack;
  entry.launch.scope = submission.launch.scope;
  entry.launch.tensor_clock = submission.launch.tensor_clock;
  entry.graph = submission.graph;
  entry.wait = submission.wait;
  entry.order = submission.order;
  entry.frees = submission.frees;
  if (entry.clock != clock_) entry.clock = clock_;
  entry.marked = submission.marked;
  entry.marked_late = false;
  entry.refused = false;
  held_ = std::min(held_ + 1, ring_.size());
  last_.store(sequence, std::memory_order_release);
  return sequence;
}

void StreamLog::refuse(uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  if (sequence < oldest_held()) return;
  at(sequence).refused = true;
  if (sequence != last()) return;
  // Taking it back keeps a run of refusals from pushing real launches out of the ring.
  --held_;
  last_.store(sequence - 1, std::memory_order_release);
  known_finished_ = std::min(known_finished_, last());
}

void StreamLog::unmark(uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  if (sequence >= oldest_held()) at(sequence).marked = false;
}

void StreamLog::mark_late(uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  has_marks_ = true;
  if (sequence >= oldest_held()) at(sequence).marked = at(sequence).marked_late = true;
}

OrderedPoint StreamLog::end() const {
  const std::lock_guard lock(mutex_);
  return {{id, last(), steps_}, clock_};
}

OrderedPoint StreamLog::take_step() {
  const std::lock_guard lock(mutex_);
  return {{id, last(), ++steps_}, clock_};
}

void StreamLog::wait_for(const OrderedPoint& awaited) {
  const std::lock_guard lock(mutex_);
  clock_ = VectorClock::join(clock_, awaited.clock, awaited.point);
}

void StreamLog::start_afresh() {
  const std::lock_guard lock(mutex_);
  known_finished_ = last();
  clock_ = nullptr;
}

void StreamLog::finish_up_to(uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  known_finished_ = std::max(known_finished_, std::min(sequence, last()));
}

bool StreamLog::is_idle() const {
  const std::lock_guard lock(mutex_);
  return finished() == last();
}

bool StreamLog::has_finished(uint64_t sequence) const {
  const std::lock_guard lock(mutex_);
  return finished() >= sequence;
}

std::vector<Submission> StreamLog::unfinished() const {
  const std::lock_guard lock(mutex_);
  std::vector<Submission> found;
  for (uint64_t sequence = std::max(finished() + 1, oldest_held()); sequence <= last(); ++sequence) {
    const Submission& submission = ring_[sequence & (ring_.size() - 1)];
    if (!submission.refused) found.push_back(submission);
  }
  return found;
}

StreamLog::Pending StreamLog::pending() const {
  const std::lock_guard lock(mutex_);
  const uint64_t first = finished() + 1;
  Pending pending{.forgotten = oldest_held() - std::min(oldest_held(), first),
                  .unfinished = last() + 1 - first,
                  .has_marks = has_marks_};
  for (uint64_t sequence = first + pending.forgotten; sequence <= last(); ++sequence) {
    const Submission& submission = ring_[sequence & (ring_.size() - 1)];
    if (submission.refused) continue;
    if (pending.candidates.empty()) pending.first_sequence = sequence;
    pending.candidates.push_back(submission);
    if (submission.marked) break;
  }
  return pending;
}

std::vector<Submission> StreamLog::just_finished(size_t most) const {
  const std::lock_guard lock(mutex_);
  std::vector<Submission> found;
  for (uint64_t sequence = finished(); sequence >= oldest_held() && found.size() < most; --sequence) {
    const Submission& submission = ring_[sequence & (ring_.size() - 1)];
    if (!submission.refused) found.push_back(submission);
  }
  return found;
}

}  // namespace cudawatch
