#include "core/rules/out_of_memory.h"

#include <algorithm>

#include "core/rules/pool_use.h"
#include "core/rules/state_rules.h"
#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

uint64_t shortfall_of(const DeviceUse& use, uint64_t request) {
  const uint64_t needed = round_up(request, 2 * MiB);
  return std::max(needed - std::min(needed, use.free_bytes), 2 * MiB);
}

// One loop may leak from several lines, so all that is rising counts together.
std::optional<Cause> leak_among(const std::vector<CallPathUsage>& paths, uint64_t shortfall) {
  CallPathUsage sum;
  size_t sites = 0;
  for (const CallPathUsage& path : paths) {
    if (path.rising_count == 0) continue;
    if (sites++ == 0) std::tie(sum.owner, sum.kind) = std::pair(path.owner, path.kind);
    sum.bytes += path.bytes;
    sum.count += path.count;
    sum.rising_bytes += path.rising_bytes;
    sum.rising_count += path.rising_count;
  }
  if (sum.rising_bytes < std::max(shortfall, least_growth_bytes) || sum.rising_count < least_growth_count) return {};
  return Cause{
      "leak", sum.rising_bytes,
      text("{} still rising, with {} in {}", sites == 1 ? "one call site is" : text("{} call sites are", sites),
           size_text(sum.bytes), count_text(sum.count, "allocation")),
      growth_hint(sum.owner, sum.kind)};
}

// A library's plans can be so large that the card is full before there is a trend. The call that failed may be the
// third of its kind.
std::optional<Cause> leaked_plans(const std::vector<CallPathUsage>& paths, uint64_t shortfall, uint64_t failed_path) {
  for (const CallPathUsage& path : paths) {
    const uint64_t repeats = path.kept_repeats + (path.call_path == failed_path ? 1 : 0);
    if (!is_nvidia_library(path.owner) || repeats < 3 || path.bytes < std::max(shortfall, least_growth_bytes)) continue;
    return Cause{"leak", path.bytes,
                 text("one call site has had {} allocate {} times, {} in all, and has released none",
                      name_of(path.owner), path.kept_repeats, size_text(path.bytes)),
                 growth_hint(path.owner, path.kind)};
  }
  return std::nullopt;
}

// What leaks also leaves gaps, so a leak comes first.
void add_causes_in(const PoolUse& pool, Library requester, uint64_t request, uint64_t shortfall,
                   std::vector<Cause>& causes) {
  std::optional<Cause> cause = leak_in(pool, shortfall);
  if (!cause)
    cause = requester == pool.framework ? fragmentation_in(pool, request, shortfall) : idle_memory_in(pool, shortfall);
  if (cause) causes.push_back(std::move(*cause));
}

// Of the causes that would alone have let the request through, the largest.
Cause verdict_on(const DeviceUse& use, uint64_t request, const std::vector<CallPathUsage>& paths,
                 const Origin& requester) {
  if (request > use.total_bytes) {
    return {too_large, 0, text("the whole device has {}", size_text(use.total_bytes)),
            "check how the size is computed, and work in pieces if it is right"};
  }
  std::vector<Cause> causes;
  const uint64_t shortfall = shortfall_of(use, request);
  const uint64_t others = use.others_bytes.value_or(0);
  if (others >= shortfall) {
    causes.push_back({"another process", others, text("other processes hold {}", size_text(others)),
                      "stop the others, which nvidia-smi lists, or choose another card with CUDA_VISIBLE_DEVICES"});
  }
  if (waste_explains(use, request)) {
    const uint64_t waste = use.breakdown.usage.waste_bytes();
    causes.push_back({"fragmentation", waste, text("{} taken from the device holds no live data", size_text(waste)),
                      "the fragmentation finding says what holds it"});
  }
  // A context takes well under this, so more than that is probably someone else's.
  if (const uint64_t hidden = use.unaccounted_bytes(); hidden >= shortfall + (use.own_bytes ? GiB : 2 * GiB)) {
    causes.push_back({"another process", hidden,
                      text("probably, since {} is not this process's allocations", size_text(hidden)),
                      std::string(find_the_holder(use))});
  }
  if (auto leak = leak_among(paths, shortfall); leak || (leak = leaked_plans(paths, shortfall, requester.call_path))) {
    causes.push_back(std::move(*leak));
  }
  const std::optional<PoolUse>& pool = use.breakdown.pool;
  if (pool) add_causes_in(*pool, requester.owner, request, shortfall, causes);
  if (!causes.empty()) return *std::ranges::max_element(causes, {}, &Cause::weight);
  const uint64_t live = use.breakdown.live_on_device();
  if (live < shortfall) {
    return {too_large, 0, text("it would not fit even without the {} that this process holds", size_text(live)),
            "work in smaller pieces, or use a larger card"};
  }
  if (pool && pool->allocated_bytes >= live / 2) return step_too_large(*pool);
  return {too_large, 0, text("this process already holds {}", size_text(live)),
          "free what is no longer needed, or work in smaller pieces"};
}

std::string advice_on_unseen_pools(const std::vector<CallPathUsage>& paths, Library caller, Kind kind) {
  if (std::string pool = pool_hint(paths); !pool.empty()) return pool;
  return is_framework(caller) ? text("for {}, {}", holder_name(caller), pool_remedy(caller, kind)) : "";
}

// An unsigned 32-bit count that went below zero, times an element's size.
std::string wrap_note(uint64_t request) {
  for (const uint64_t element : {1, 2, 4, 8, 16}) {
    const uint64_t count = request / element;
    if (request % element != 0 || count > UINT32_MAX || count < UINT32_MAX - 0xffff) continue;
    return text("the size is {} times {}, which is {} as a signed 32-bit number: a count may have wrapped", element,
                count, static_cast<int32_t>(count));
  }
  return {};
}

}  // namespace

// Under --memory-limit a pool's idle memory can lie beyond the limit, where giving it back would make no room.
bool waste_explains(const DeviceUse& use, uint64_t request) {
  return use.breakdown.live_on_device() + request <= use.total_bytes &&
         use.breakdown.usage.waste_bytes() >= std::max(shortfall_of(use, request), 32 * MiB) &&
         use.breakdown.usage.waste_bytes() >= use.breakdown.backing_on_device() / 20;
}

Finding out_of_memory_key(Kind kind, StackId stack) {
  Finding finding = make_finding(Rule::out_of_memory, {});
  finding.topic = is_on_host(kind) ? "host" : "device";
  finding.stack = stack;
  return finding;
}

Finding out_of_memory(const FailedCall& call, Kind kind, uint64_t request, const DeviceUse& use,
                      const StackTable& stacks) {
  Finding finding = about_call(Rule::out_of_memory, call, {});
  finding.topic = out_of_memory_key(kind, call.stack).topic;
  finding.stack_label = "requested";
  if (request != 0) finding.details["request_bytes"] = request;
  if (is_on_host(kind)) {
    finding.message = text("{} could not pin {} of host memory", call.api, size_text(request));
    finding.hint = "pin less of the host's memory, or raise ulimit -l";
    return finding;
  }
  const std::vector<CallPathUsage> paths = usage_by_call_path(use.breakdown, stacks);
  const Cause verdict = verdict_on(use, request, paths, stacks.origin(call.stack));
  const Library caller = stacks.origin(call.stack).owner;
  finding.message =
      text("{}{} could not get {}, with {} free: {}", call.api,
           caller == Library::program ? "" : " for " + holder_name(caller),
           request != 0 ? size_text(request) : "the memory it needs", size_text(use.free_bytes), verdict.name);
  finding.hint = verdict.hint;
  add_memory_breakdown(finding, use, paths, stacks);
  if (std::string advice = use.breakdown.pool ? "" : advice_on_unseen_pools(paths, caller, kind); !advice.empty()) {
    // A cause that is known comes before a pool that may be idle.
    (verdict.name == too_large ? finding.hint : finding.notes.emplace_back()) = std::move(advice);
  }
  if (std::string note = wrap_note(request); !note.empty()) finding.notes.push_back(std::move(note));
  add_verdict(finding, verdict);
  return finding;
}

Finding refused_by_pool(Library framework, uint64_t request, StackId stack, const std::optional<PoolUse>& pool,
                        const StackTable& stacks) {
  const std::string_view limit = framework == Library::pytorch ? "torch.cuda.set_per_process_memory_fraction"
                                                               : "CUPY_GPU_MEMORY_LIMIT or the pool's set_limit";
  Finding finding = make_finding(Rule::out_of_memory, {});
  finding.topic = "pool limit";
  finding.stack = stack;
  finding.stack_label = "requested";
  finding.details = {{"request_bytes", request}, {"library", name_of(framework)}};
  std::vector<Cause> causes;
  const bool is_its = pool && pool->framework == framework;
  if (is_its) {
    add_pool_breakdown(finding, *pool, stacks);
    add_causes_in(*pool, framework, request, request, causes);
  }
  causes.push_back(
      {"over the pool's limit", 0,
       text("{}s hold {}, and no CUDA call failed", item_of(framework), size_text(is_its ? pool->allocated_bytes : 0)),
       text("raise the limit that {} gave, or make the step smaller", limit)});
  finding.message =
      text("{} refused {}, to stay within {}: {}", name_of(framework), size_text(request), limit, causes.front().name);
  finding.hint = causes.front().hint;
  add_verdict(finding, causes.front());
  return finding;
}

Finding uncaught_out_of_memory(const UncaughtOutOfMemory& error) {
  const std::string request =
      error.request_bytes != 0 ? size_text(error.request_bytes) : "the memory that was asked for";
  Finding finding =
      make_finding(Rule::out_of_memory, text("{} could not give {}", holder_name(error.framework), request));
  finding.topic = "pool limit";
  finding.stack = error.stack;
  finding.stack_label = "raised";
  finding.details = {{"library", name_of(error.framework)}, {"exception", error.exception}};
  if (error.request_bytes != 0) finding.details["request_bytes"] = error.request_bytes;
  finding.notes.push_back(text("the program ended with {}", clipped(error.exception, 200)));
  if (error.framework != Library::jax) {
    finding.hint =
        "no CUDA call failed, so look for a limit on the pool, such as torch.cuda.set_per_process_memory_fraction";
    return finding;
  }
  if (error.limit_bytes != 0) {
    finding.message += text(", with {} of its {} in use", size_text(error.used_bytes), size_text(error.limit_bytes));
    finding.notes.emplace_back("XLA_PYTHON_CLIENT_MEM_FRACTION sets the pool's share of the device");
    finding.details["pool"] = {{"library", name_of(error.framework)},
                               {"limit_bytes", error.limit_bytes},
                               {"allocated_bytes", error.used_bytes}};
  }
  finding.hint = "to see which lines made the arrays that fill it, rerun with XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async";
  return finding;
}

std::optional<Finding> size_overflow(const FailedCall& call, uint64_t request) {
  // No address space is this large, so the number is not a size that anyone meant.
  if (request < uint64_t{1} << 56) return std::nullopt;
  const auto as_signed = static_cast<int64_t>(request);
  Finding finding = about_call(
      Rule::size_overflow, call,
      as_signed < 0
          ? text("{} was asked for {} bytes: the size is negative", call.api, as_signed)
          : text("{} was asked for {} bytes ({}): the size has wrapped", call.api, as_signed, size_text(request)),
      "compute the size in size_t from the first factor on, since an int overflows at 2147483647");
  // An overflow could land anywhere, so a size just below zero is more likely a difference.
  if (as_signed < 0 && as_signed > -int64_t{MiB}) {
    finding.hint = "check for a subtraction that went below zero, or a count of -1";
  } else if (as_signed < 0 && as_signed >= INT32_MIN) {
    finding.notes.push_back(text("a 32-bit int turns {} into this", as_signed + (int64_t{1} << 32)));
  }
  finding.stack_label = "requested";
  finding.details.update({{"request_bytes", request}, {"signed_bytes", as_signed}});
  return finding;
}

}  // namespace cudawatch::rules
