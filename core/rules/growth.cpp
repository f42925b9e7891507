#include "core/model/growth_trend.h"
#include "core/rules/call_site_allocations.h"
#include "core/rules/state_rules.h"
#include "core/rules/tensor_findings.h"
#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

// Well above what programs create once and keep.
uint64_t least_growth_handles(Kind kind) {
  switch (kind) {
    case Kind::event:
      return 1000;
    case Kind::context:
      return 8;
    default:
      return 100;
  }
}

// Libraries fill caches of modules and events. Frameworks fill their pools, of memory or streams, before anything runs.
bool is_by_design(const CallSiteAllocations& group, bool launched_between) {
  if (is_framework(group.origin.framework) && !launched_between) return true;
  const bool cached = group.kind == Kind::module || group.kind == Kind::event;
  return cached && (group.origin.owner != Library::program || !launched_between);
}

// Pinned memory is the host's, and managed memory moves there when the device is full.
bool uses_device_memory(const SiteRecord& site) { return is_on_device(site.kind) && site.kind != Kind::managed; }

void add_projection(Finding& finding, uint64_t per_repeat, const Snapshot& snapshot) {
  const ContextRecord& context = snapshot.contexts[index_of(finding.context)].record;
  if (context.capacity_bytes == 0) return;
  uint64_t taken = context.now.waste_bytes();
  for (const SiteRecord& site : snapshot.sites) {
    if (site.context == finding.context && uses_device_memory(site)) taken += site.live_bytes;
  }
  const uint64_t left = (context.capacity_bytes - std::min(context.capacity_bytes, taken)) / per_repeat;
  finding.notes.push_back(
      left == 0 ? "the device is too full for another repeat"
                : text("at this rate the device is full after at most {}", count_text(left, "more repeat")));
  finding.details["repeats_left"] = left;
}

}  // namespace

std::optional<Finding> growth(const CallSiteAllocations& group, const Snapshot& snapshot) {
  std::vector<const SiteRecord*> rising;
  uint64_t bytes = 0;
  uint64_t count = 0;
  uint64_t repeats = 0;
  bool launched_between = false;
  for (const SiteRecord* site : group.sites) {
    const ContextRecord& context = snapshot.contexts[index_of(site->context)].record;
    if (is_block_of_followed_pool(*site, snapshot) || !is_rising(*site, activity_of(context, snapshot.duration_ns)))
      continue;
    rising.push_back(site);
    bytes += site->unfreed_bytes();
    count += site->unfreed_count();
    repeats = std::max(repeats, site->rises);
    launched_between = launched_between || site->last_rise_launches > site->first_rise_launches;
  }
  const bool large = is_memory(group.kind) ? bytes >= least_growth_bytes && count >= least_growth_count
                                           : count >= least_growth_handles(group.kind);
  if (!large || is_by_design(group, launched_between)) return std::nullopt;

  // The finding replaces the call site's leak finding, so it counts the parts that are not rising too.
  const uint64_t per_repeat = std::max<uint64_t>(bytes / repeats, 1);
  bytes = count = 0;
  bool is_reclaimed = true;
  for (const SiteRecord* site : group.sites) {
    bytes += site->unfreed_bytes();
    count += site->unfreed_count();
    is_reclaimed = is_reclaimed && site->live_count == 0;
  }
  Finding finding = CallSiteAllocations::finding_at(Rule::growth, rising);
  const Library owner = group.origin.owner;
  const std::string through = owner == Library::program ? "" : text(" through {}", name_of(owner));
  finding.topic = group.what();
  finding.details = {{"library", name_of(owner)}, {"kind", group.what()}, {"repeats", repeats}};
  if (is_reclaimed) finding.notes.emplace_back(leaked_until_destroyed);
  if (!is_memory(group.kind)) {
    finding.message = text("{} keep piling up{}: one call site holds {}", group.what(), through, count);
    finding.hint = text("destroy each {} when it is done with, or create one and reuse it", name_of(group.kind));
    finding.details["handles"] = count;
    return finding;
  }
  finding.message = text("{} keeps growing{}: one call site holds {} in {}, and adds {} with each repeat", group.what(),
                         through, size_text(bytes), count_text(count, "allocation"), size_text(per_repeat));
  finding.bytes = bytes;
  finding.details.update({{"bytes", bytes}, {"allocations", count}, {"bytes_per_repeat", per_repeat}});
  if (uses_device_memory(*rising.front()) && !is_reclaimed) add_projection(finding, per_repeat, snapshot);
  finding.hint = growth_hint(owner, rising.front()->kind);
  return finding;
}

}  // namespace cudawatch::rules
