#include <algorithm>
#include <map>

#include "core/model/growth_trend.h"
#include "core/rules/call_site_allocations.h"
#include "core/rules/state_rules.h"
#include "core/rules/tensor_pile.h"
#include "core/rules/wording.h"
#include "core/text.h"

namespace cudawatch::rules {
namespace {

struct Sum {
  std::vector<const SiteRecord*> sites;
  uint64_t bytes = 0;
  uint64_t count = 0;

  void add(const SiteRecord* site, uint64_t more_bytes, uint64_t more_count) {
    if (more_count == 0) return;
    sites.push_back(site);
    bytes += more_bytes;
    count += more_count;
  }
};

Finding leak_of(const CallSiteAllocations& group, const Sum& sum) {
  Finding finding = CallSiteAllocations::finding_at(Rule::leak, sum.sites);
  const Library owner = group.origin.owner;
  finding.topic = group.what();
  finding.message =
      text("{} of {} in {}{} was never freed", size_text(sum.bytes), group.what(), count_text(sum.count, "allocation"),
           owner == Library::program ? "" : text(" made by {}", name_of(owner)));
  finding.hint = release_hint(owner, sum.sites.front()->kind);
  finding.bytes = sum.bytes;
  finding.details = {{"bytes", sum.bytes}, {"allocations", sum.count}, {"library", name_of(owner)}};
  return finding;
}

bool was_killed_by_a_fault(const SiteRecord& site, const Snapshot& snapshot) {
  return snapshot.contexts[index_of(site.context)].record.state == ContextState::faulted;
}

// A library's plans and handles can be so large that a few of them fill a card.
bool is_repeated_by_a_library(const CallSiteAllocations& group, const Sum& sum) {
  return is_nvidia_library(group.origin.owner) && sum.bytes >= least_growth_bytes &&
         std::any_of(sum.sites.begin(), sum.sites.end(),
                     [](const SiteRecord* site) { return site->rises >= 3 && keeps_every_repeat(*site); });
}

// The finding's own stack is only where the pool happened to grow, but baselines know it by that.
void point_at_tensors(Finding& finding, Library framework, const Snapshot& snapshot) {
  std::vector<SiteRecord> live;
  std::ranges::copy_if(snapshot.tensor_sites, std::back_inserter(live), [&](const SiteRecord& site) {
    return site.owner == framework && site.live_count > 0 &&
           snapshot.contexts[index_of(site.context)].record.follows(framework);
  });
  if (live.empty()) return;
  const TensorPile pile(live);
  finding.stack_label = "the pool grew most";
  finding.related.push_back({text("{} of it was still in {}, the largest part made", size_text(pile.bytes),
                                  count_text(pile.count, item_of(framework))),
                             pile.largest.stack});
  finding.details["tensor_bytes"] = pile.bytes;
}

void lower_to_note(Finding& finding, std::string why) {
  finding.severity = Severity::note;
  finding.notes.push_back(std::move(why));
  finding.hint.clear();
}

}  // namespace

std::vector<Finding> leaks(const CallSiteAllocations& group, const Snapshot& snapshot, bool gave_up) {
  Sum live;
  Sum reclaimed;
  for (const SiteRecord* site : group.sites) {
    if (was_killed_by_a_fault(*site, snapshot)) continue;
    live.add(site, site->live_bytes, site->live_count);
    reclaimed.add(site, site->reclaimed_bytes, site->reclaimed_count);
  }
  std::vector<Finding> findings;
  if (live.count > 0) {
    Finding& finding = findings.emplace_back(leak_of(group, live));
    if (gave_up) lower_to_note(finding, "the program gave up after an error, before it could clean up");
  }
  if (reclaimed.count > 0) {
    Finding& finding = findings.emplace_back(leak_of(group, reclaimed));
    finding.topic += ", reclaimed";
    if (is_repeated_by_a_library(group, reclaimed) && !gave_up) {
      finding.notes.emplace_back(leaked_until_destroyed);
    } else {
      lower_to_note(finding, "destroying or resetting the context gave it back");
    }
  }
  return findings;
}

std::optional<Finding> kept_by_design(Library framework, const std::vector<CallSiteAllocations>& groups,
                                      const Snapshot& snapshot) {
  Sum all;
  std::map<std::pair<Kind, Library>, uint64_t> parts;
  for (const CallSiteAllocations& group : groups) {
    for (const SiteRecord* site : group.sites) {
      if (site->live_count == 0 || was_killed_by_a_fault(*site, snapshot)) continue;
      all.add(site, site->live_bytes, site->live_count);
      parts[{group.kind, group.origin.owner}] += site->live_bytes;
    }
  }
  if (all.count == 0) return std::nullopt;
  const std::string_view name = name_of(framework);
  Finding finding = CallSiteAllocations::finding_at(Rule::leak, all.sites);
  finding.severity = Severity::note;
  finding.topic = text("kept by {}", name);
  finding.message = text("{} kept {} in {} until exit, as it does by design", name, size_text(all.bytes),
                         count_text(all.count, "allocation"));
  finding.stack_label = "the largest part was allocated";
  finding.bytes = all.bytes;
  finding.details = {{"bytes", all.bytes}, {"allocations", all.count}, {"library", name}, {"framework", name}};
  std::vector<std::string> shares;
  for (const auto& [part, bytes] : parts) {
    const auto [kind, owner] = part;
    const std::string what = CallSiteAllocations{.kind = kind}.what();
    shares.push_back(text("{} of {} by {}", size_text(bytes), what, name_of(owner)));
    finding.details["by_library"].push_back({{"library", name_of(owner)}, {"kind", what}, {"bytes", bytes}});
  }
  finding.notes.push_back(join(shares, ", "));
  point_at_tensors(finding, framework, snapshot);
  return finding;
}

}  // namespace cudawatch::rules
