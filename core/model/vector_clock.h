#pragma once
#include <cstdint>
#include <memory>
#include <vector>

namespace cudawatch {

// A point in a stream: just after its `sequence`th submission.
struct StreamPoint {
  uint64_t stream = 0;  // StreamLog::id
  uint64_t sequence = 0;
  uint64_t step = 0;  // finer, since it counts copies and frees too; see StreamLog::take_step()

  bool is_past(const StreamPoint& other) const { return sequence > other.sequence || step > other.step; }
};

// For each other stream, how much of it something is ordered after. It never changes, so that every submission between
// two waits can share one. Null is the empty clock.
class VectorClock {
 public:
  using Ref = std::shared_ptr<const VectorClock>;

  // What is ordered after `clock`, `other` and `point`. It is `clock` itself if the others add nothing.
  static Ref join(const Ref& clock, const Ref& other, StreamPoint point);

  static StreamPoint reach(const Ref& clock, uint64_t stream);

  const std::vector<StreamPoint>& points() const { return points_; }

 private:
  std::vector<StreamPoint> points_;  // by stream
};

// A point in a stream, with all that it is ordered after. An event holds one.
struct OrderedPoint {
  StreamPoint point;
  VectorClock::Ref clock;

  bool follows(const StreamPoint& other) const {
    return other.step <= (other.stream == point.stream ? point : VectorClock::reach(clock, other.stream)).step;
  }
};

}  // namespace cudawatch
