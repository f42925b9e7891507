#pragma once
// Whether a site's live memory keeps rising. Time is counted in ticks, a launch or an allocation each, so that the
// answer does not depend on the machine's speed.
#include "core/journal/records.h"

namespace cudawatch {

struct Activity {
  uint64_t launches = 0;
  uint64_t allocations = 0;
  uint64_t time_ns = 0;

  uint64_t ticks() const { return launches + allocations; }
};

// Call after the site's live figures have gone up.
void note_rise(SiteRecord& site, const Activity& now);

// A context's activity stops when it is destroyed, and what that takes back still counts as risen.
Activity activity_of(const ContextRecord& context, uint64_t now_ns);

// Whether the site has allocated again after launches, and freed nothing. Too few repeats for a trend may show that.
bool keeps_every_repeat(const SiteRecord& site);

bool is_rising(const SiteRecord& site, const Activity& now);

// The same for tensors, whose ticks are launches alone. Steps may be so large that a few of them fill the card.
bool is_piling_up(const SiteRecord& tensors, uint64_t launches, uint64_t now_ns);

}  // namespace cudawatch
