#include "core/rules/device_use.h"
#include "core/rules/pool_use.h"

#include <algorithm>
#include <cstdlib>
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

bool is_followed(Library owner, const MemoryBreakdown& breakdown) {
  return breakdown.pool && breakdown.pool->framework == owner;
}

void add_holders(Finding& finding, const MemoryBreakdown& breakdown, const std::vector<CallPathUsage>& paths) {
  Json sites = Json::array();
  for (size_t i = 0; i < std::min(paths.size(), shown_holders); ++i) {
    const CallPathUsage& path = paths[i];
    sites.push_back({{"library", name_of(path.owner)}, {"bytes", path.bytes}, {"allocations", path.count}});
    if (is_followed(path.owner, breakdown)) continue;
    finding.related.push_back({text("{} holds {} in {} made", holder_name(path.owner), size_text(path.bytes),
                                    count_text(path.count, "allocation")),
                               path.stack});
  }
  finding.details["by_call_site"] = sites;
}

}  // namespace

uint64_t DeviceUse::unaccounted_bytes() const {
  const uint64_t known =
      free_bytes + std::max(own_bytes.value_or(0), breakdown.backing_on_device()) + others_bytes.value_or(0);
  return limited ? 0 : total_bytes - std::min(total_bytes, known);
}

std::string pool_remedy(Library framework, Kind kind) {
  const auto is_set = [](const char* variable, std::string_view value) {
    return getenv(variable) != nullptr && lowercase(getenv(variable)) == value;
  };
  switch (framework) {
    case Library::pytorch:
      // Its other allocators take virtual or stream-ordered memory.
      return text("drop references and call torch.cuda.empty_cache(){}",
                  kind == Kind::plain ? ", or set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True" : "");
    case Library::cupy:
      return "call cupy.get_default_memory_pool().free_all_blocks(), or cap the pool with CUPY_GPU_MEMORY_LIMIT";
    case Library::jax:
      return is_set("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
                 ? "lower XLA_PYTHON_CLIENT_MEM_FRACTION"
                 : "set XLA_PYTHON_CLIENT_PREALLOCATE=false, or lower XLA_PYTHON_CLIENT_MEM_FRACTION";
    case Library::rmm:
      return "lower the pool's initial_pool_size and maximum_pool_size";
    case Library::matlab:
      return "clear the gpuArray variables, lower gpuDevice's CachePolicy, or call reset(gpuDevice)";
    default:
      return is_set("TF_FORCE_GPU_ALLOW_GROWTH", "true") ? "drop references to tensors"
                                                         : "set TF_FORCE_GPU_ALLOW_GROWTH=true";
  }
}

std::string_view find_the_holder(const DeviceUse& use) {
  return use.is_integrated ? "this GPU shares the host's memory, so run top to see who holds it"
                           : "run nvidia-smi on the host to see who holds it";
}

std::string holder_name(Library owner) {
  return is_framework(owner) ? text("{}'s pool", name_of(owner)) : std::string(name_of(owner));
}

std::vector<CallPathUsage> usage_by_call_path(const MemoryBreakdown& breakdown, const StackTable& stacks) {
  std::map<std::pair<uint64_t, Library>, CallPathUsage> by_path;
  for (const auto& [site, rising] : breakdown.holders) {
    const uint64_t call_path = stacks.origin(site.stack).call_path;
    CallPathUsage& path = by_path[{call_path, site.owner}];
    path.call_path = call_path;
    path.owner = site.owner;
    path.bytes += site.live_bytes;
    path.count += site.live_count;
    // Allocations with no launch between them may be a model that is loading, and not a leak.
    if (rising && !is_followed(site.owner, breakdown) && site.last_rise_launches > site.first_rise_launches) {
      path.rising_bytes += site.live_bytes;
      path.rising_count += site.live_count;
    }
    if (keeps_every_repeat(site)) path.kept_repeats = std::max(path.kept_repeats, site.rises);
    if (site.live_bytes > path.largest_part) std::tie(path.stack, path.kind) = std::pair(site.stack, site.kind);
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
      const Kind kind = std::ranges::find(paths, owner, &CallPathUsage::owner)->kind;
      return text("{} holds {}: {}", holder_name(owner), size_text(bytes), pool_remedy(owner, kind));
    }
  }
  return {};
}

void add_memory_breakdown(Finding& finding, const DeviceUse& use, const std::vector<CallPathUsage>& paths,
                          const StackTable& stacks) {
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
       use.limited         ? "unaccounted for"
       : use.is_integrated ? "contexts, modules, and all else in the host's memory, which this GPU shares"
       : use.own_bytes     ? "the driver's own, and processes that NVML does not list, as outside a container"
                           : "contexts, modules and other processes, which NVML could not tell apart");
  finding.notes.push_back(text("{:>12}  free", size_text(use.free_bytes)));
  if (use.breakdown.pool) {
    add_pool_breakdown(finding, *use.breakdown.pool, stacks);
  } else if (!pool_hint(paths).empty()) {
    finding.notes.emplace_back("cudawatch cannot see inside this framework's pool: part of it may be idle");
  }
  add_holders(finding, use.breakdown, paths);
}

}  // namespace cudawatch::rules
