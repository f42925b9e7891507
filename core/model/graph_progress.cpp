#include "core/model/graph_progress.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <unordered_map>

#include "core/hash.h"

namespace cudawatch {
namespace {

using Mark = GraphProgress::Mark;
using Placing = GraphProgress::Placing;

// Marks beside the steps cost little while they keep up, and each takes one or two microseconds.
constexpr size_t marks_for_a_large_step = 2;
constexpr size_t small_steps_for_a_mark = 4;
constexpr size_t marks_around_first_launches = 16;
// Each mark also delays its kernel's successor by about 0.15 µs. So past this many, every eighth is left out.
constexpr size_t marks_never_left_out = 64;
constexpr uint32_t longest_unmarked_run = 8;

std::vector<GraphStep> as_placed(std::vector<GraphStep> steps, Placing placing) {
  for (uint32_t step = 1; placing == Placing::in_line && step < steps.size(); ++step) steps[step].needs = {step - 1};
  return steps;
}

// A step joins the first lane whose whole length it needs. Past the last lane it has none, and so no mark.
std::vector<Mark> one_for_each(const std::vector<GraphStep>& steps) {
  using Clock = std::array<uint32_t, GraphProgress::lanes>;
  std::vector<Clock> clocks(steps.size());
  Clock lengths{};
  std::vector<Mark> marks;
  for (uint32_t step = 0; step + 1 < steps.size(); ++step) {
    Clock& clock = clocks[step];
    for (const uint32_t needed : steps[step].needs)
      std::ranges::transform(clock, clocks[needed], clock.begin(), std::ranges::max);
    for (uint32_t lane = 0; lane < GraphProgress::lanes; ++lane) {
      if (clock[lane] != lengths[lane]) continue;
      clock[lane] = ++lengths[lane];
      marks.push_back({step, lane});
      break;
    }
  }
  return marks;
}

std::vector<Mark> spread(const std::vector<Mark>& marks, size_t most) {
  std::vector<Mark> kept(std::min(most, marks.size()));
  for (size_t i = 0; i < kept.size(); ++i) kept[i] = marks[(i + 1) * marks.size() / kept.size() - 1];
  return kept;
}

// A kernel that always faults does so at its first launch from a line.
std::vector<Mark> around_first_launches(std::vector<Mark> marks, const std::vector<GraphStep>& steps) {
  std::unordered_map<uint64_t, uint32_t> firsts;
  for (uint32_t step = 0; step < steps.size(); ++step) firsts.emplace(steps[step].place, step);
  const auto is_first = [&](uint32_t step) { return firsts[steps[step].place] == step; };
  std::erase_if(marks, [&](const Mark& mark) { return !is_first(mark.step) && !is_first(mark.step + 1); });
  return marks;
}

std::vector<Mark> thinned(std::vector<Mark> marks, const std::vector<GraphStep>& steps) {
  // Whichever of these is guilty, the kernel and the line are the same. A few stay, to show that the graph moves.
  std::erase_if(marks, [&](const Mark& mark) {
    const GraphStep& next = steps[mark.step + 1];
    return next.place == steps[mark.step].place && next.needs == std::vector{mark.step} &&
           (mark.step + 1) % longest_unmarked_run != 0;
  });
  const auto small = static_cast<size_t>(std::ranges::count_if(steps, &GraphStep::is_small));
  const size_t large = steps.size() - small;
  const size_t paid_for = std::min(large * marks_for_a_large_step + small / small_steps_for_a_mark,
                                   std::max(marks.size() - marks.size() / 8, marks_never_left_out));
  std::vector<Mark> kept;
  std::ranges::set_union(spread(marks, paid_for),
                         spread(around_first_launches(marks, steps), marks_around_first_launches + large),
                         std::back_inserter(kept), {}, &Mark::step, &Mark::step);
  return kept;
}

}  // namespace

GraphProgress::GraphProgress(std::vector<GraphStep> all, Placing how, std::shared_ptr<uint32_t> counters)
    : placing(how),
      steps(as_placed(std::move(all), how)),
      marks(how == Placing::in_line ? one_for_each(steps) : thinned(one_for_each(steps), steps)),
      counters_(std::move(counters)) {}

uint32_t GraphProgress::counter(uint32_t lane) const {
  return std::atomic_ref(counters_.get()[lane]).load(std::memory_order_acquire);
}

std::vector<uint32_t> GraphProgress::distances() const {
  std::vector<uint32_t> found(steps.size());
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    if (const uint32_t step = counter(lane) - 1; step < steps.size()) found[step] = finished;
  }
  for (size_t step = steps.size(); step-- > 0;) {
    if (found[step] != finished) continue;
    for (const uint32_t needed : steps[step].needs) found[needed] = finished;
  }
  for (size_t step = 0; step < steps.size(); ++step) {
    for (const uint32_t needed : steps[step].needs) {
      if (found[needed] == finished) continue;
      const bool is_marked = std::ranges::binary_search(marks, needed, {}, &Mark::step);
      found[step] = std::max(found[step], found[needed] + (is_marked ? 1 : 0));
    }
  }
  return found;
}

uint64_t GraphProgress::position() const {
  uint64_t all = 0;
  for (uint32_t lane = 0; lane < lanes; ++lane) all = mix(all, counter(lane));
  return all;
}

}  // namespace cudawatch
