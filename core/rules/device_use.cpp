#include "core/rules/device_use.h"

#include <algorithm>
#include <map>

namespace cudawatch::rules {
namespace {

constexpr size_t shown_holders = 5;

std::vector<std::pair<Library, uint64_t>> by_library(const std::vector<CallPathUsage>& paths) {
  std::map<Library, uint64_t> sums;
  for (const CallPathUsage& path : paths) sums[path.owner] += path.bytes;
  std::vector<std::pair<Library, uint64_t>> sorted(sums.begin(), sums.end());
  std::stable_sort(sorted.begin(), sorted.end(), [](auto& a, auto& b) { return a.second > b.second; });
  return sorted;
}

void add_holders(Finding& finding, const std::vector<CallPathUsage>& paths) {
  Json sites = Json::array();
  for (size_t i = 0; i < std::min(paths.size(), shown_holders); ++i) {
    const CallPathUsage& path = paths[i];
    const std::string owner = holder_name(path.owner);
    finding.related.push_back(
        {text("{} holds {} in {} made", owner, size_text(path.bytes), count_text(path.count, "allocation")),
         path.stack});
    sites.push_back({{"library", name_of(path.owner)}, {"bytes", path.bytes}, {"allocations", path.count}});
  }
  finding.details["by_call_site"] = sites;
}

}  // namespace

std::string holder_name(Library owner) {
  return is_framework(owner) ? text("{}'s pool", name_of(owner)) : std::string(name_of(owner));
}

std::vector<CallPathUsage> usage_by_call_path(const MemoryBreakdown& breakdown, const StackTable& stacks) {
  std::map<std::pair<uint64_t, Library>, CallPathUsage> by_path;
  for (const auto& [site, rising] : breakdown.holders) {
    CallPathUsage& path = by_path[{stacks.origin(site.stack).call_path, site.owner}];
    path.owner = site.owner;
    path.bytes += site.live_bytes;
    path.count += site.live_count;
    // Allocations with no launch between them may be a model that is loading, and not a leak.
    if (rising && site.last_rise_launches > site.first_rise_launches) {
      path.rising_bytes += site.live_bytes;
      path.rising_count += site.live_count;
    }
    if (site.live_bytes > path.largest_part) path.stack = site.stack;
    path.largest_part = std::max(path.largest_part, site.live_bytes);
  }
  std::vector<CallPathUsage> paths;
  paths.reserve(by_path.size());
  for (const auto& entry : by_path) paths.push_back(entry.second);
  std::stable_sort(paths.begin(), paths.end(), [](auto& a, auto& b) { return a.bytes > b.bytes; });
  return paths;
}

std::string pool_hint(const std::vector<CallPathUsage>& paths) {
  uint64_t live = 0;
  for (const CallPathUsage& path : paths) live += path.bytes;
  for (const auto& [owner, bytes] : by_library(paths)) {
    if (is_framework(owner) && bytes >= live / 4) {
      return text("{} holds {}: {}", holder_name(owner), size_text(bytes), pool_remedy(owner));
    }
  }
  return {};
}

void add_memory_breakdown(Finding& finding, const DeviceUse& use, const std::vector<CallPathUsage>& paths) {
  const Usage& usage = use.breakdown.usage;
  Json& details = finding.details;
  details.update({{"device", use.device}, {"capacity_bytes", use.total_bytes}, {"free_bytes", use.free_bytes}});
  finding.notes.push_back(
      text("{} {}:", use.limited ? "--memory-limit's" : "the device's", size_text(use.total_bytes)));

  // Each figure is cut to what is left, so that the parts always add up to the capacity.
  uint64_t left = use.total_bytes - std::min(use.total_bytes, use.free_bytes);
  const auto line = [&](const char* key, uint64_t bytes, const std::string& what) {
    bytes = std::min(bytes, left);
    left -= bytes;
    details[key] = bytes;
    if (bytes > 0) finding.notes.push_back(text("{:>12}  {}", size_text(bytes), what));
  };
  std::vector<std::string> owners;
  details["by_library"] = Json::array();
  for (const auto& [owner, bytes] : by_library(paths)) {
    owners.push_back(text("{} {}", holder_name(owner), size_text(bytes)));
    details["by_library"].push_back({{"library", name_of(owner)}, {"bytes", bytes}});
  }
  line("live_bytes", use.breakdown.live_on_device(), "live in this process: " + join(owners, ", "));
  line("fragmentation_bytes", usage.waste_bytes(),
       text("fragmentation: rounding {}, part-empty blocks {}, idle pool memory {}", size_text(usage.rounding_bytes),
            size_text(usage.part_empty_bytes), size_text(usage.idle_pool_bytes)));
  if (use.own_bytes) {
    line("overhead_bytes", *use.own_bytes - std::min(*use.own_bytes, use.breakdown.backing_on_device()),
         "this process's contexts, modules, graphs and resident managed memory");
  }
  if (use.others_bytes) {
    line("other_processes_bytes", *use.others_bytes,
         count_text(use.other_processes, "other process", "other processes"));
  }
  line("unaccounted_bytes", left,
       use.own_bytes || use.limited ? "unaccounted for"
                                    : "contexts, modules and other processes, which NVML could not tell apart");
  finding.notes.push_back(text("{:>12}  free", size_text(use.free_bytes)));
  if (!pool_hint(paths).empty()) {
    finding.notes.emplace_back("cudawatch cannot see inside a framework's pool: part of it may be idle");
  }
  add_holders(finding, paths);
}

}  // namespace cudawatch::rules
