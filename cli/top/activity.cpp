#include "cli/top/activity.h"

#include <algorithm>
#include <numeric>

#include "core/rules/tensor_findings.h"
#include "reports/formats/wording.h"

namespace cudawatch::top {
namespace {

constexpr uint64_t growth_window_ns = 30 * second_ns;
constexpr size_t most_lines = 5;

double seconds_of(uint64_t ns) { return static_cast<double>(ns) / second_ns; }

// A followed pool's tensors stand for its blocks, whose lines only say where the pool happened to run out.
bool counts_for_its_line(const SiteRecord& site, const Snapshot& snapshot) {
  if (site.kind == Kind::tensor) return snapshot.contexts[index_of(site.context)].record.follows(site.owner);
  return is_on_device(site.kind) && !rules::is_block_of_followed_pool(site, snapshot);
}

std::vector<LineUse> highest_by(uint64_t LineUse::*field, std::vector<LineUse> lines) {
  std::erase_if(lines, [&](const LineUse& line) { return line.*field == 0; });
  std::stable_sort(lines.begin(), lines.end(), [&](const LineUse& a, const LineUse& b) { return a.*field > b.*field; });
  lines.resize(std::min(lines.size(), most_lines));
  return lines;
}

uint64_t backing_in(const Sample& sample) { return sample.backing_bytes; }

uint64_t tensors_in(const Sample& sample) {
  return std::accumulate(sample.live_by_owner.begin(), sample.live_by_owner.end(), uint64_t{0});
}

// A journal's timeline coarsens as the run goes on, so what was once seen of it is kept, with each reading's level.
void extend(std::vector<Level>& levels, const std::vector<Sample>& timeline, uint64_t (*bytes_in)(const Sample&),
            Level now) {
  for (const Sample& sample : timeline) {
    const bool is_new = levels.empty() || sample.time_ns > levels.back().time_ns;
    if (is_new && sample.time_ns < now.time_ns) levels.push_back({sample.time_ns, bytes_in(sample)});
  }
  if (levels.empty() || now.time_ns > levels.back().time_ns) levels.push_back(now);
  // The last level before the history begins still holds at its start.
  auto first = levels.begin();
  while (first + 1 != levels.end() && first[1].time_ns + history_ns <= now.time_ns) ++first;
  levels.erase(levels.begin(), first);
}

}  // namespace

size_t ActivityMeter::line_of(StackId stack, Symbolizer::Stacks& stacks) {
  const auto [known, is_new] = line_by_stack_.try_emplace(stack);
  if (is_new) {
    const std::string place = site_text(*stacks[stack]);
    known->second =
        line_by_place_.try_emplace(place.empty() ? "an unknown place" : place, line_by_place_.size()).first->second;
  }
  return known->second;
}

ActivityMeter::Reading ActivityMeter::read(const Snapshot& snapshot, Symbolizer::Stacks& stacks) {
  Reading reading{.time_ns = snapshot.duration_ns};
  for (const ContextSnapshot& context : snapshot.contexts) reading.launches += context.record.launches;
  reading.bytes.resize(line_by_place_.size());
  for (const std::vector<SiteRecord>* sites : {&snapshot.sites, &snapshot.tensor_sites}) {
    for (const SiteRecord& site : *sites) {
      if (site.live_bytes == 0 || !counts_for_its_line(site, snapshot)) continue;
      const size_t line = line_of(site.stack, stacks);
      reading.bytes.resize(line_by_place_.size());
      reading.bytes[line] += site.live_bytes;
    }
  }
  return reading;
}

// A line that each step fills and empties is caught at any level. So the later half of the readings is compared with
// the earlier, and a line grows only as fast as both its lowest and its highest level rise.
uint64_t ActivityMeter::growth_per_second(size_t line) const {
  struct Half {
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
  };
  const size_t count = readings_.size() / 2;
  const size_t later_start = readings_.size() - count;
  const auto half_from = [&](size_t start) {
    Half half;
    for (size_t i = start; i < start + count; ++i) {
      const uint64_t bytes = line < readings_[i].bytes.size() ? readings_[i].bytes[line] : 0;
      half = {std::min(half.lowest, bytes), std::max(half.highest, bytes)};
    }
    return half;
  };
  const Half earlier = half_from(0), later = half_from(later_start);
  if (later.lowest <= earlier.lowest || later.highest <= earlier.highest) return 0;
  const uint64_t rise = std::min(later.lowest - earlier.lowest, later.highest - earlier.highest);
  return static_cast<uint64_t>(static_cast<double>(rise) /
                               seconds_of(readings_[later_start].time_ns - readings_.front().time_ns));
}

void ActivityMeter::extend_histories(const Snapshot& snapshot) {
  histories_.resize(snapshot.contexts.size());
  for (size_t i = 0; i < histories_.size(); ++i) {
    const ContextSnapshot& context = snapshot.contexts[i];
    const uint64_t now_ns = snapshot.duration_ns;
    extend(histories_[i].backing, context.timeline, backing_in, {now_ns, context.record.now.backing_bytes()});
    extend(histories_[i].tensors, context.tensor_timeline, tensors_in, {now_ns, context.record.tensor_bytes});
  }
}

Activity ActivityMeter::measure(const Snapshot& snapshot, Symbolizer::Stacks& stacks) {
  if (snapshot.ending != Ending::running) readings_.clear();
  // The journal of a process elsewhere may not have moved, and a clock can be set back.
  while (!readings_.empty() && readings_.back().time_ns >= snapshot.duration_ns) readings_.pop_back();
  readings_.push_back(read(snapshot, stacks));
  while (readings_.size() > 2 && readings_.front().time_ns + growth_window_ns < snapshot.duration_ns)
    readings_.pop_front();
  extend_histories(snapshot);

  const Reading& now = readings_.back();
  const bool has_rates = readings_.size() > 1;
  std::vector<LineUse> lines;
  for (const auto& [place, line] : line_by_place_) {
    if (now.bytes[line] > 0) lines.push_back({place, now.bytes[line], has_rates ? growth_per_second(line) : 0});
  }
  Activity activity{.largest = highest_by(&LineUse::bytes, lines),
                    .growing = highest_by(&LineUse::growth_per_second, lines),
                    .histories = histories_};
  if (has_rates) {
    const Reading& before = readings_[readings_.size() - 2];
    activity.launches_per_second = static_cast<double>(now.launches - std::min(now.launches, before.launches)) /
                                   seconds_of(now.time_ns - before.time_ns);
  }
  return activity;
}

std::vector<uint64_t> highest_levels(const std::vector<Level>& levels, uint64_t from_ns, uint64_t to_ns, size_t count) {
  std::vector<uint64_t> highest(count);
  uint64_t held = 0;
  auto next = levels.begin();
  for (size_t part = 0; part < count; ++part) {
    const uint64_t start_ns = from_ns + (to_ns - from_ns) * part / count;
    const uint64_t end_ns = from_ns + (to_ns - from_ns) * (part + 1) / count;
    for (; next != levels.end() && next->time_ns <= start_ns; ++next) held = next->bytes;
    highest[part] = held;
    for (; next != levels.end() && (next->time_ns < end_ns || part + 1 == count); ++next) {
      held = next->bytes;
      highest[part] = std::max(highest[part], held);
    }
  }
  return highest;
}

}  // namespace cudawatch::top
