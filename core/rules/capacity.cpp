#include "core/rules/capacity.h"
#include "core/rules/pool_use.h"

namespace cudawatch::rules {

Finding capacity(const DeviceUse& use, uint64_t request, StackId stack, const StackTable& stacks) {
  const uint64_t used = use.total_bytes - use.free_bytes;
  const double percent = 100.0 * static_cast<double>(used) / static_cast<double>(use.total_bytes);
  const std::vector<CallPathUsage> paths = usage_by_call_path(use.breakdown, stacks);
  Finding finding = make_finding(Rule::capacity,
                                 text("device {} is {:.1f}% full: {} of {} in use, and {} left", use.device, percent,
                                      size_text(used), size_text(use.total_bytes), size_text(use.free_bytes)),
                                 use.breakdown.pool ? "" : pool_hint(paths));
  std::optional<Cause> cause;
  if (const std::optional<PoolUse>& pool = use.breakdown.pool) {
    cause = leak_in(*pool, used / 10);
    if (!cause) cause = idle_memory_in(*pool, used / 4);
  }
  if (use.others_bytes.value_or(0) > used / 2) {
    finding.hint = "other processes hold most of it, and nvidia-smi lists them";
  } else if (use.breakdown.backing_on_device() < used / 2 && use.unaccounted_bytes() > used / 2) {
    finding.hint = text("this process's allocations are only {} of it: {}",
                        size_text(use.breakdown.backing_on_device()), find_the_holder(use));
  } else if (use.breakdown.backing_on_device() < used / 2) {
    finding.hint = "most of it is not this process's allocations, but its contexts, code and managed memory";
  } else if (cause) {
    finding.notes.push_back(cause->why);
    finding.hint = cause->leak ? cause->hint : pool_remedy(use.breakdown.pool->framework, use.breakdown.pool->kind);
  } else if (finding.hint.empty()) {
    finding.hint = "free buffers sooner, or a slightly larger input will run out of memory";
  }
  finding.stack = stack;
  finding.stack_label = text("the line was crossed by an allocation of {}", size_text(request));
  finding.details = {{"percent", percent}, {"used_bytes", used}, {"request_bytes", request}};
  add_memory_breakdown(finding, use, paths, stacks);
  return finding;
}

}  // namespace cudawatch::rules
