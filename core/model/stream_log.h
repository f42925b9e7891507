#pragma once
#include <atomic>
#include <mutex>
#include <vector>

#include "core/model/launch.h"
#include "core/model/spin_lock.h"
#include "core/model/vector_clock.h"

namespace cudawatch {

struct StreamWait {
  Obstacle obstacle = Obstacle::none;
  uint64_t address = 0;  // of the callback or the value
  uint64_t value = 0;
};

// A kernel launch, a graph's replay or a wait. For the last two, `launch` holds only the stack and scope.
struct Submission {
  Launch launch;
  std::shared_ptr<const Graph> graph;
  StreamWait wait;
  uint64_t order = 0;  // among all of the context's submissions
  uint64_t frees = 0;  // Memory::frees() at the time
  VectorClock::Ref clock;
  bool marked = false;       // the GPU writes its sequence number to the stream's counter when it has finished
  bool marked_late = false;  // so other work, such as a copy, may stand between it and its mark
  bool refused = false;
};

enum class StreamKind { legacy, blocking, non_blocking };

// One stream's submissions that are not known to have finished.
class StreamLog {
 public:
  StreamLog();
  ~StreamLog();
  StreamLog(const StreamLog&) = delete;
  StreamLog& operator=(const StreamLog&) = delete;

  // Gives it the counter to which the GPU writes marks, before the first marked submission.
  void count_marks_at(uint32_t* counter);

  // Call before the driver sees the launch: another thread may learn of its fault at once. Returns its sequence.
  uint64_t push(const Submission& submission);
  void refuse(uint64_t sequence);
  void unmark(uint64_t sequence);
  void mark_late(uint64_t sequence);

  // Where its next submission would come, and what it would be ordered after.
  OrderedPoint end() const;
  void wait_for(const OrderedPoint& awaited);

  // For --check-races, which orders whatever uses memory. Returns the point just after it.
  OrderedPoint take_step();

  // For a new stream that takes over this log: what came before has finished, and orders nothing.
  void start_afresh();
  void finish_up_to(uint64_t sequence);

  uint64_t last() const { return last_.load(std::memory_order_acquire); }
  bool is_idle() const;
  bool has_finished(uint64_t sequence) const;

  struct Pending {
    // Those that may have been running: the first unfinished one if it was marked, otherwise all.
    std::vector<Submission> candidates;
    uint64_t first_sequence = 0;
    uint64_t forgotten = 0;  // unfinished, but no longer held
    uint64_t unfinished = 0;
    bool has_marks = false;  // the stream has had any
  };
  Pending pending() const;

  // All of those that it holds, oldest first.
  std::vector<Submission> unfinished() const;

  // Up to `most` of the latest that have finished, newest first.
  std::vector<Submission> just_finished(size_t most) const;

  const uint64_t id;  // unique in the process
  std::atomic<StreamKind> kind = StreamKind::blocking;

 private:
  uint64_t finished() const;
  uint64_t oldest_held() const { return last() - std::min<uint64_t>(last(), held_) + 1; }
  Submission& at(uint64_t sequence) { return ring_[sequence & (ring_.size() - 1)]; }
  void evict_overlapping(bool marked);
  void drop_finished_graphs();

  uint32_t* counter_ = nullptr;
  mutable SpinLock mutex_;
  std::vector<Submission> ring_;
  size_t held_ = 0;
  bool has_marks_ = false;
  std::atomic<uint64_t> last_ = 0;
  uint64_t known_finished_ = 0;
  uint64_t graphs_dropped_ = 0;
  VectorClock::Ref clock_;
  uint64_t steps_ = 0;
};

}  // namespace cudawatch
