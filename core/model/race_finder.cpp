#include "core/model/race_finder.h"

#include <algorithm>

namespace cudawatch {
namespace {

constexpr size_t most_pairs_of_one_work = 256;

}  // namespace

void RaceFinder::enter(StreamLog& log, uint32_t context) {
  lanes_.try_emplace(log.id, Lane{&log, context});
  const StreamKind kind = log.kind;
  if (kind == StreamKind::non_blocking) return;
  const StreamKind awaited = kind == StreamKind::legacy ? StreamKind::blocking : StreamKind::legacy;
  for (const auto& [id, other] : lanes_) {
    if (other.context == context && other.log->kind == awaited) log.wait_for(other.log->end());
  }
}

void RaceFinder::remove_context(uint32_t context) {
  std::erase_if(lanes_, [&](const auto& each) { return each.second.context == context; });
}

std::vector<OrderedPoint> RaceFinder::ends(std::optional<uint32_t> context) const {
  std::vector<OrderedPoint> points;
  for (const auto& [id, lane] : lanes_) {
    if (context.value_or(lane.context) == lane.context) points.push_back(lane.log->end());
  }
  return points;
}

template <class Act>
void RaceFinder::at_each_point(const OrderedPoint& point, Act act) {
  const auto at = [&](const StreamPoint& each) {
    if (const auto lane = lanes_.find(each.stream); lane != lanes_.end()) act(lane->second, each.step);
  };
  at(point.point);
  if (point.clock) std::ranges::for_each(point.clock->points(), at);
}

void RaceFinder::finish(const OrderedPoint& point) {
  at_each_point(point, [](Lane& lane, uint64_t step) { lane.uses.retire(step); });
}

void RaceFinder::excuse(const OrderedPoint& point) {
  at_each_point(point, [](Lane& lane, uint64_t step) { lane.excused = std::max(lane.excused, step); });
}

bool RaceFinder::has_finished(const StreamPoint& point) const {
  const auto lane = lanes_.find(point.stream);
  return lane == lanes_.end() || point.step <= lane->second.uses.retired();
}

void RaceFinder::note_unseen_writes(const StreamPoint& point) { lanes_.at(point.stream).unseen_writes = point.step; }
void RaceFinder::note_unseen_wait(const StreamPoint& point) { lanes_.at(point.stream).unseen_wait = point.step; }

bool RaceFinder::has_unseen_writes() const {
  return std::ranges::any_of(lanes_,
                             [](const auto& each) { return each.second.unseen_writes > each.second.uses.retired(); });
}

bool RaceFinder::has_unseen_wait() const {
  return std::ranges::any_of(lanes_,
                             [](const auto& each) { return each.second.unseen_wait > each.second.uses.retired(); });
}

bool RaceFinder::add(std::span<const Use> uses) {
  if (uses.empty()) return true;
  const StreamPoint& point = uses.front().work->at.point;
  const auto lane = lanes_.find(point.stream);
  if (lane == lanes_.end()) return true;
  const bool is_excused = has_unseen_wait();
  if (is_excused) lane->second.excused = point.step;

  std::vector<Race> pairs;
  for (const Use& use : has_other_streams() && !is_excused ? uses : std::span<const Use>()) {
    for_each_near(use, [&](const Use& earlier) {
      const StreamPoint& other = earlier.work->at.point;
      if ((use.may_write() || earlier.may_write()) && !are_ordered(earlier, use) &&
          other.step > lanes_.at(other.stream).excused && pairs.size() < most_pairs_of_one_work) {
        pairs.push_back({earlier, use});
      }
    });
  }
  bool is_whole = !is_excused && pairs.size() < most_pairs_of_one_work;
  if (!pairs.empty()) unjudged_.push_back(std::move(pairs));
  for (const Use& use : uses) is_whole = lane->second.uses.add(use) && is_whole;
  return is_whole;
}

// One missing wait leaves all of the earlier stream's work unordered, and is one finding.
RaceFinder::Race RaceFinder::worst_of(std::vector<Race>& pairs) {
  Race* worst = nullptr;
  const auto rank = [](const Race& race) { return std::pair(race.conflict, race.earlier.work->at.point.step); };
  for (Race& pair : pairs) {
    const StreamPoint& point = pair.earlier.work->at.point;
    const auto lane = lanes_.find(point.stream);
    if (pair.later.work->is_refused || (lane != lanes_.end() && point.step <= lane->second.blamed)) continue;
    pair.conflict = conflict_of(pair.earlier, pair.later);
    if (worst == nullptr || rank(pair) > rank(*worst)) worst = &pair;
  }
  if (worst == nullptr) return {};
  const auto lane = lanes_.find(worst->earlier.work->at.point.stream);
  // Two kernels' writes may be atomic, and so say nothing of a missing wait.
  const bool may_be_atomic = worst->earlier.is_seen_to_write() && worst->later.is_seen_to_write();
  if (worst->conflict == Conflict::certain && !may_be_atomic && lane != lanes_.end())
    lane->second.blamed = lane->second.uses.last_step();
  return std::move(*worst);
}

std::vector<RaceFinder::Race> RaceFinder::take_races() {
  std::vector<Race> races;
  const auto is_awaited = [](const Race& pair) { return pair.earlier.is_awaited() || pair.later.is_awaited(); };
  for (; !unjudged_.empty() && std::ranges::none_of(unjudged_.front(), is_awaited); unjudged_.pop_front()) {
    if (Race race = worst_of(unjudged_.front()); race.conflict != Conflict::none) races.push_back(std::move(race));
  }
  return races;
}

void RaceFinder::forget(uint64_t begin, uint64_t end) {
  for (auto& [id, lane] : lanes_) lane.uses.forget(begin, end);
}

}  // namespace cudawatch
