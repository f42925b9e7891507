#include "core/rules/fragmentation.h"

#include <algorithm>
#include <map>

namespace cudawatch::rules {
namespace {

constexpr size_t shown_sites = 5;

struct FragmentingSite : PartUsedBlocks {
  StackId stack = StackId::none;
};

std::vector<FragmentingSite> fragmenting_sites(const BlockLayout& layout, const OriginOf& origin) {
  std::map<uint64_t, FragmentingSite> by_site;
  for (const auto& [stack, blocks] : layout.part_used()) {
    FragmentingSite& site = by_site[origin(stack).call_site];
    site.stack = stack;
    site.add(blocks);
  }
  std::vector<FragmentingSite> sites;
  sites.reserve(by_site.size());
  for (const auto& entry : by_site) sites.push_back(entry.second);
  std::stable_sort(sites.begin(), sites.end(), [](auto& a, auto& b) { return a.waste_bytes > b.waste_bytes; });
  return sites;
}

std::string waste_text(const FragmentingSite& site) {
  return text("{} in {} pins {}, and {} more would come back with them; allocated", size_text(site.live_bytes),
              count_text(site.allocations, "allocation"), count_text(site.blocks, "block"),
              size_text(site.waste_bytes));
}

}  // namespace

bool is_wasteful(const Usage& usage) {
  return usage.waste_bytes() >= 256 * MiB && usage.waste_bytes() >= usage.backing_bytes() / 4;
}

Finding fragmentation(When when, const Usage& usage, const BlockLayout& layout, StackId fallback,
                      const OriginOf& origin) {
  constexpr std::array<std::string_view, 3> moments{"at the peak", "when an allocation failed", "at exit"};
  const std::string_view moment = moments[static_cast<size_t>(when)];
  const double ratio =
      static_cast<double>(usage.waste_bytes()) / static_cast<double>(std::max<uint64_t>(usage.backing_bytes(), 1));
  Finding finding = make_finding(
      Rule::fragmentation, text("{} of live data took {} from the device {}: {:.0f}% was wasted",
                                size_text(usage.live_bytes), size_text(usage.backing_bytes()), moment, 100 * ratio));
  finding.notes.push_back(text("rounding {}, part-empty blocks {}, idle pool memory {}",
                               size_text(usage.rounding_bytes), size_text(usage.part_empty_bytes),
                               size_text(usage.idle_pool_bytes)));
  finding.details = {{"when", moment},
                     {"live_bytes", usage.live_bytes},
                     {"backing_bytes", usage.backing_bytes()},
                     {"fragmentation", ratio},
                     {"rounding_bytes", usage.rounding_bytes},
                     {"part_empty_bytes", usage.part_empty_bytes},
                     {"idle_pool_bytes", usage.idle_pool_bytes},
                     {"by_call_site", Json::array()}};
  const std::vector<FragmentingSite> sites = fragmenting_sites(layout, origin);
  for (size_t i = 0; i < std::min(sites.size(), shown_sites); ++i) {
    finding.related.push_back({waste_text(sites[i]), sites[i].stack});
    finding.details["by_call_site"].push_back({{"live_bytes", sites[i].live_bytes},
                                               {"blocks", sites[i].blocks},
                                               {"recoverable_bytes", sites[i].waste_bytes}});
  }
  if (usage.idle_pool_bytes > usage.waste_bytes() / 2 || sites.empty()) {
    // A pool is meant to keep memory, so that is only trouble once something else goes short.
    if (when != When::failure) finding.severity = Severity::note;
    finding.stack = fallback;
    finding.stack_label = "seen";
    finding.hint = "give the idle memory back with cudaMemPoolTrimTo, or lower cudaMemPoolAttrReleaseThreshold";
    return finding;
  }
  finding.stack = finding.related.front().stack;
  finding.stack_label = finding.related.front().label;
  finding.related.erase(finding.related.begin());
  finding.hint = usage.rounding_bytes > usage.part_empty_bytes
                     ? "carve these from one large allocation, since sizes above 1 MiB round up to 2 MiB"
                     : "allocate long-lived buffers together, since a 2 MiB block goes back only when it is empty";
  return finding;
}

}  // namespace cudawatch::rules
