#include "core/rules/state_rules.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/rules/allocation_scopes.h"
#include "core/rules/call_site_allocations.h"
#include "core/rules/crash.h"
#include "core/rules/fragmentation.h"
#include "core/rules/handled_failures.h"
#include "core/rules/tensor_findings.h"
#include "core/rules/tensor_pile.h"

namespace cudawatch {
namespace rules {

Finding CallSiteAllocations::finding_at(Rule rule, const std::vector<const SiteRecord*>& among) {
  const auto size_of = [](const SiteRecord* site) { return std::pair(site->unfreed_bytes(), site->unfreed_count()); };
  const SiteRecord& largest =
      **std::max_element(among.begin(), among.end(), [&](auto* a, auto* b) { return size_of(a) < size_of(b); });
  Finding finding = make_finding(rule, {});
  finding.stack = largest.stack;
  finding.stack_label = is_memory(largest.kind) ? "allocated" : "created";
  finding.context = largest.context;
  finding.time_ns = largest.last_rise_ns;
  finding.is_merged = largest.stack == StackId::none;
  if (finding.is_merged) finding.notes.emplace_back("the cap on call stacks was reached, so this may be several lines");
  return finding;
}

std::string CallSiteAllocations::what() const {
  if (!is_memory(kind)) return text("{}s", name_of(kind));
  return is_on_host(kind) ? "pinned host memory" : "device memory";
}

}  // namespace rules

namespace {

std::vector<rules::CallSiteAllocations> groups_of(const Snapshot& snapshot, const OriginOf& origin_of_stack) {
  std::vector<rules::CallSiteAllocations> groups;
  std::map<std::tuple<uint64_t, Library, Kind>, size_t> positions;
  for (const SiteRecord& site : snapshot.sites) {
    if (!is_known(site.kind) || site.unfreed_count() == 0) continue;
    const Origin origin = site.stack == StackId::none ? Origin{.owner = site.owner, .framework = site.framework}
                                                      : origin_of_stack(site.stack);
    const Kind kind = is_on_device(site.kind) ? Kind::plain : site.kind;
    const size_t position = positions.try_emplace({origin.call_site, origin.owner, kind}, groups.size()).first->second;
    if (position == groups.size()) groups.push_back({origin, kind});
    groups[position].sites.push_back(&site);
  }
  return groups;
}

BlockLayout block_layout_of(const Snapshot& snapshot, ContextId context) {
  std::vector<const AllocationRecord*> live;
  for (const AllocationRecord& allocation : snapshot.allocations) {
    if (snapshot.sites[index_of(allocation.site)].context == context) live.push_back(&allocation);
  }
  std::sort(live.begin(), live.end(), [](auto* a, auto* b) { return a->address < b->address; });
  BlockLayout layout;
  for (const AllocationRecord* allocation : live) layout.add(*allocation, snapshot.sites[index_of(allocation->site)]);
  return layout;
}

void add_fragmentation_at_exit(const Snapshot& snapshot, const OriginOf& origin, std::vector<Finding>& findings) {
  for (size_t i = 0; i < snapshot.contexts.size(); ++i) {
    const auto id = id_at<ContextId>(i);
    const ContextRecord& context = snapshot.contexts[i].record;
    const bool reported = std::any_of(snapshot.findings.begin(), snapshot.findings.end(), [&](const Finding& finding) {
      return finding.rule == Rule::fragmentation && finding.context == id;
    });
    Usage in_blocks = context.now;
    in_blocks.idle_pool_bytes = 0;
    if (reported || context.state == ContextState::faulted || !rules::is_wasteful(in_blocks)) continue;
    const BlockLayout layout = block_layout_of(snapshot, id);
    Finding& finding =
        findings.emplace_back(rules::fragmentation(rules::When::exit, context.now, layout, StackId::none, origin));
    finding.context = id;
    finding.time_ns = snapshot.duration_ns;
  }
}

std::vector<Finding> own_findings(const Snapshot& snapshot, const OriginOf& origin) {
  std::vector<Finding> findings = snapshot.findings;
  for (Finding& finding : findings) {
    if (const Keeper* keeper = rules::keeper_of(finding.leaking, snapshot)) {
      rules::add_keeper(finding, *keeper);
      const auto site = std::ranges::find(snapshot.tensor_sites, finding.leaking, &SiteRecord::stack);
      if (site != snapshot.tensor_sites.end()) finding.hint = rules::TensorPile({&*site, 1}).hint(keeper);
    }
    rules::excuse_if_handled(finding, snapshot, origin);
  }
  return findings;
}

}  // namespace

std::vector<Finding> state_findings(const Snapshot& snapshot, const OriginOf& origin) {
  const bool gave_up = snapshot.exit_status != 0 &&
                       std::ranges::count(own_findings(snapshot, origin), Severity::error, &Finding::severity) > 0;
  const bool exited = snapshot.ending == Ending::exited && !snapshot.incomplete;
  std::vector<Finding> findings = rules::tensor_findings(snapshot, origin, exited && !gave_up);
  std::map<Library, std::vector<rules::CallSiteAllocations>> by_framework;
  for (const rules::CallSiteAllocations& group : groups_of(snapshot, origin)) {
    if (std::optional<Finding> growing = rules::growth(group, snapshot)) {
      findings.push_back(std::move(*growing));
    } else if (!exited || !is_memory(group.kind)) {
      continue;
    } else if (is_framework(group.origin.framework)) {
      by_framework[group.origin.framework].push_back(group);
    } else {
      for (Finding& leak : rules::leaks(group, snapshot, gave_up)) findings.push_back(std::move(leak));
    }
  }
  for (const auto& [framework, groups] : by_framework) {
    if (std::optional<Finding> kept = rules::kept_by_design(framework, groups, snapshot)) {
      findings.push_back(std::move(*kept));
    }
  }
  rules::add_allocation_scopes(findings, snapshot);
  if (exited) add_fragmentation_at_exit(snapshot, origin, findings);
  if (std::optional<Finding> crash = rules::crash(snapshot)) findings.push_back(std::move(*crash));
  return findings;
}

std::vector<Finding> all_findings(const Snapshot& snapshot, const OriginOf& origin) {
  std::vector<Finding> findings = own_findings(snapshot, origin);
  for (Finding& finding : state_findings(snapshot, origin)) findings.push_back(std::move(finding));
  return findings;
}

}  // namespace cudawatch
