#pragma once
#include <deque>

#include "core/model/stream_log.h"
#include "core/model/uses.h"

namespace cudawatch {

// Pairs each use of memory with those on other streams that nothing orders. One thread at a time may use it.
class RaceFinder {
 public:
  struct Race {
    Use earlier, later;
    Conflict conflict = Conflict::none;
  };

  // Adds the legacy stream's implicit waits to the log's clock. Call it before anything is put in a stream, or waits
  // for one. The log must last until its context is removed.
  void enter(StreamLog& log, uint32_t context);
  void remove_context(uint32_t context);

  // Where each stream has got to; of one context, if that is given.
  std::vector<OrderedPoint> ends(std::optional<uint32_t> context) const;

  // The host has waited for the point, and so for all that it follows.
  void finish(const OrderedPoint& point);
  bool has_finished(const StreamPoint& point) const;

  // The program may have a way to wait for it that is not followed, so it is blamed for nothing more.
  void excuse(const OrderedPoint& point);

  // What has yet to finish there may write any host memory, or may wait for anything, even for later work.
  void note_unseen_writes(const StreamPoint& point);
  void note_unseen_wait(const StreamPoint& point);
  bool has_unseen_writes() const;
  bool has_unseen_wait() const;

  // Calls visit(earlier) for each unfinished use that may share bytes with `use`, ordered or not.
  template <class Visit>
  void for_each_near(const Use& use, Visit visit) const {
    for (const auto& [id, lane] : lanes_) {
      if (lane.uses.is_empty()) continue;
      lane.uses.for_each_near(use.bytes.begin, use.bytes.end(), [&](const Use& earlier) {
        if (!earlier.work->is_refused) visit(earlier);
      });
    }
  }

  static bool are_ordered(const Use& a, const Use& b) {
    return a.work->at.follows(b.work->at.point) || b.work->at.follows(a.work->at.point);
  }

  // All of one piece of work, whose stream has been entered. False if older uses had to be forgotten.
  bool add(std::span<const Use> uses);

  // The worst conflict of each piece of work whose changes have become known. None is Conflict::none.
  std::vector<Race> take_races();

  // For addresses that the driver has given out again.
  void forget(uint64_t begin, uint64_t end);

  bool has_other_streams() const { return lanes_.size() > 1; }

 private:
  struct Lane {
    StreamLog* log = nullptr;
    uint32_t context = 0;
    Uses uses;
    // These are steps.
    uint64_t excused = 0;
    uint64_t blamed = 0;
    uint64_t unseen_writes = 0;
    uint64_t unseen_wait = 0;
  };

  template <class Act>
  void at_each_point(const OrderedPoint& point, Act act);
  Race worst_of(std::vector<Race>& pairs);

  std::map<uint64_t, Lane> lanes_;          // by StreamLog::id
  std::deque<std::vector<Race>> unjudged_;  // by piece of work
};

}  // namespace cudawatch
