#include "core/model/growth_trend.h"

#include <algorithm>

namespace cudawatch {
namespace {

constexpr uint64_t least_plateau_ns = 30'000'000'000;

// Tensors go by their number, since a cache that replaces each with a larger one is no leak.
bool goes_by_bytes(const SiteRecord& site) { return is_memory(site.kind) && site.kind != Kind::tensor; }

uint64_t level_of(const SiteRecord& site, const Activity& now) {
  if (site.kind == Kind::tensor) return site.count_at_last_launch(now.launches);
  return goes_by_bytes(site) ? site.unfreed_bytes() : site.unfreed_count();
}

bool has_fallen(const SiteRecord& site, const Activity& now) {
  return level_of(site, now) < site.high_mark - site.high_mark / 4;
}

uint64_t since(uint64_t now, uint64_t then) { return now - std::min(now, then); }

// How many ticks without a new high mean that growth has stopped. It scales with the second longest gap between highs:
// the longest may be one late allocation, while a leak that comes in bursts has several long gaps.
uint64_t plateau_ticks(const SiteRecord& site) {
  const uint64_t span = std::min(site.last_rise_tick - site.first_rise_tick, site.rises * site.second_gap_ticks);
  return std::max(4 * site.second_gap_ticks, span / 4);
}

// A cache of mixed sizes sets new highs ever more rarely, and is not reported. The longest gap is left out, since a
// real leak may pause once.
bool has_steady_pace(const SiteRecord& site) {
  return site.second_gap_ticks <= since(site.last_rise_tick - site.first_rise_tick, site.longest_gap_ticks) / 4;
}

}  // namespace

void note_rise(SiteRecord& site, const Activity& now) {
  const uint64_t level = goes_by_bytes(site) ? site.live_bytes : site.live_count;
  if (level <= site.high_mark) return;
  site.high_mark = level;
  if (site.rises++ == 0) {
    site.first_rise_tick = now.ticks();
    site.first_rise_launches = now.launches;
    site.first_rise_ns = now.time_ns;
    site.first_rise_step = site.steps;
    site.first_rise_bytes = site.live_bytes;
  } else {
    const uint64_t gap = since(now.ticks(), site.last_rise_tick);
    site.second_gap_ticks = std::max(site.second_gap_ticks, std::min(gap, site.longest_gap_ticks));
    site.longest_gap_ticks = std::max(site.longest_gap_ticks, gap);
  }
  site.last_rise_tick = now.ticks();
  site.last_rise_launches = now.launches;
  site.last_rise_ns = now.time_ns;
  site.last_rise_step = site.steps;
  site.last_rise_bytes = site.live_bytes;
}

Activity activity_of(const ContextRecord& context, uint64_t now_ns) {
  const bool has_ended = context.state == ContextState::destroyed && context.closed_ns != 0;
  return {context.launches, context.allocations, has_ended ? context.closed_ns : now_ns};
}

bool keeps_every_repeat(const SiteRecord& site) {
  return site.rises >= 2 && site.unfreed_count() == site.total_count &&
         site.last_rise_launches > site.first_rise_launches;
}

bool is_rising(const SiteRecord& site, const Activity& now) {
  if (site.rises < 3 || !has_steady_pace(site) || has_fallen(site, now)) return false;
  const bool built_then_used =
      site.first_rise_launches == site.last_rise_launches && now.launches > site.last_rise_launches;
  const uint64_t plateau_ns = std::max(least_plateau_ns, 4 * (site.last_rise_ns - site.first_rise_ns));
  return !built_then_used && since(now.ticks(), site.last_rise_tick) <= plateau_ticks(site) &&
         since(now.time_ns, site.last_rise_ns) <= plateau_ns;
}

bool is_piling_up(const SiteRecord& tensors, uint64_t launches, uint64_t now_ns) {
  const Activity now{launches, 0, now_ns};
  const bool rose_at_most_steps = tensors.rises >= 3 && tensors.last_rise_step == tensors.steps &&
                                  tensors.steps - tensors.first_rise_step < 2 * tensors.rises;
  return is_rising(tensors, now) || (rose_at_most_steps && !has_fallen(tensors, now) &&
                                     since(launches, tensors.last_rise_launches) <= 2 * tensors.longest_gap_ticks);
}

}  // namespace cudawatch
