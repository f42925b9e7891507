#include "core/model/vector_clock.h"

#include <algorithm>

namespace cudawatch {

StreamPoint VectorClock::reach(const Ref& clock, uint64_t stream) {
  if (!clock) return {stream};
  const auto found = std::lower_bound(clock->points_.begin(), clock->points_.end(), stream,
                                      [](const StreamPoint& point, uint64_t id) { return point.stream < id; });
  return found != clock->points_.end() && found->stream == stream ? *found : StreamPoint{stream};
}

VectorClock::Ref VectorClock::join(const Ref& clock, const Ref& other, StreamPoint point) {
  std::vector<StreamPoint> points;
  const auto add_if_later = [&](const StreamPoint& each) {
    if (each.is_past(reach(clock, each.stream))) points.push_back(each);
  };
  add_if_later(point);
  if (other && other != clock) std::for_each(other->points_.begin(), other->points_.end(), add_if_later);
  if (points.empty()) return clock;

  if (clock) points.insert(points.end(), clock->points_.begin(), clock->points_.end());
  std::sort(points.begin(), points.end(), [](const StreamPoint& a, const StreamPoint& b) {
    return a.stream != b.stream ? a.stream < b.stream : std::pair(a.step, a.sequence) > std::pair(b.step, b.sequence);
  });
  points.erase(std::unique(points.begin(), points.end(), [](auto& a, auto& b) { return a.stream == b.stream; }),
               points.end());
  auto joined = std::make_shared<VectorClock>();
  joined->points_ = std::move(points);
  return joined;
}

}  // namespace cudawatch
