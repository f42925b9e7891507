#include "core/rules/allocation_scopes.h"

namespace cudawatch::rules {

void add_allocation_scopes(std::vector<Finding>& findings, const Snapshot& snapshot) {
  if (snapshot.scopes.empty()) return;
  std::map<StackId, const AllocationRecord*> largest;
  for (const AllocationRecord& allocation : snapshot.allocations) {
    const SiteRecord& site = snapshot.sites[index_of(allocation.site)];
    // A pool's block serves whatever comes after the scope that took it.
    if (is_framework(site.owner)) continue;
    const AllocationRecord*& best = largest[site.stack];
    if (best == nullptr || std::pair(allocation.bytes, allocation.time_ns) > std::pair(best->bytes, best->time_ns))
      best = &allocation;
  }
  for (Finding& finding : findings) {
    if ((finding.rule != Rule::leak && finding.rule != Rule::growth) || finding.stack == StackId::none) continue;
    if (const auto found = largest.find(finding.stack); found != largest.end()) {
      finding.scope = snapshot.scope(found->second->scope);
    } else if (const auto site = std::ranges::find(snapshot.tensor_sites, finding.stack, &SiteRecord::stack);
               site != snapshot.tensor_sites.end() && finding.rule == Rule::growth) {
      finding.scope = snapshot.scope(site->last_rise_scope);
    }
  }
}

}  // namespace cudawatch::rules
