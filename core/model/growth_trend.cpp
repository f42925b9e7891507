#include "core/model/growth_trend.h"

#include <algorithm>

namespace cudawatch {
namespace {

constexpr uint64_t least_plateau_ns = 30'000'000'000;

uint64_t level_of(const SiteRecord& site) { return is_memory(site.kind) ? site.unfreed_bytes() : site.unfreed_count(); }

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
  const uint64_t level = is_memory(site.kind) ? site.live_bytes : site.live_count;
  if (level <= site.high_mark) return;
  site.high_mark = level;
  if (site.rises++ == 0) {
    site.first_rise_tick = now.ticks();
    site.first_rise_launches = now.launches;
    site.first_rise_ns = now.time_ns;
  } else {
    const uint64_t gap = since(now.ticks(), site.last_rise_tick);
    site.second_gap_ticks = std::max(site.second_gap_ticks, std::min(gap, site.longest_gap_ticks));
    site.longest_gap_ticks = std::max(site.longest_gap_ticks, gap);
  }
  site.last_rise_tick = now.ticks();
  site.last_rise_launches = now.launches;
  site.last_rise_ns = now.time_ns;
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
  if (site.rises < 3 || !has_steady_pace(site) || level_of(site) < site.high_mark - site.high_mark / 4) return false;
  const bool built_then_used =
      site.first_rise_launches == site.last_rise_launches && now.launches > site.last_rise_launches;
  const uint64_t plateau_ns = std::max(least_plateau_ns, 4 * (site.last_rise_ns - site.first_rise_ns));
  return !built_then_used && since(now.ticks(), site.last_rise_tick) <= plateau_ticks(site) &&
         since(now.time_ns, site.last_rise_ns) <= plateau_ns;
}

}  // namespace cudawatch
