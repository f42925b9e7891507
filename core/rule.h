#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace cudawatch {

enum class Severity : uint32_t { note, warning, error };

// Identifier, public name, usual severity, summary.
#define CUDAWATCH_RULES(X)                                                                                       \
  X(launch_grid, "launch-grid", error, "A launch's grid is empty or larger than the device allows")              \
  X(launch_block, "launch-block", error, "A launch's block is empty or larger than the device allows")           \
  X(launch_shared_memory, "launch-shared-memory", error, "A launch asks for too much shared memory")             \
  X(launch_resources, "launch-resources", error, "A launch exceeds the kernel's registers, bounds or residency") \
  X(launch_no_image, "launch-no-image", error, "A kernel was not compiled for this device")                      \
  X(kernel_fault, "kernel-fault", error, "A kernel faulted and killed its context")                              \
  X(non_finite, "non-finite", error, "A kernel produced a NaN or an infinity")                                   \
  X(stream_race, "stream-race", error, "Two uses of the same bytes, one a write, that nothing orders")           \
  X(out_of_memory, "out-of-memory", error, "An allocation failed")                                               \
  X(size_overflow, "size-overflow", error, "An allocation's size is negative or has wrapped")                    \
  X(invalid_free, "invalid-free", error, "A free of something that is not a live allocation of that kind")       \
  X(copy_out_of_bounds, "copy-out-of-bounds", error, "A copy or memset runs past the end of its buffer")         \
  X(copy_arguments, "copy-arguments", error, "A copy's direction or pitch does not fit")                         \
  X(use_after_free, "use-after-free", error, "A freed buffer is given to a kernel, a copy or a graph")           \
  X(no_context, "no-context", error, "A driver call on a thread with no current context")                        \
  X(fork_after_init, "fork-after-init", error, "CUDA is used in a child forked after it was initialised")        \
  X(capture_conflict, "capture-conflict", error, "A call that is not allowed during a stream capture")           \
  X(crash, "crash", error, "The process died of a fault signal inside a CUDA call")                              \
  X(budget, "budget", error, "Peak or leaked memory is over its budget")                                         \
  X(capacity, "capacity", warning, "The device is nearly full")                                                  \
  X(fragmentation, "fragmentation", warning, "Much of the memory taken from the device holds no live data")      \
  X(hang, "hang", warning, "A stream makes no progress")                                                         \
  X(growth, "growth", warning, "A call site's live memory or handles keep rising")                               \
  X(leak, "leak", warning, "Memory was never freed")                                                             \
  X(api_error, "api-error", warning, "A CUDA call failed")                                                       \
  X(coverage, "coverage", note, "Something could not be watched")

enum class Rule : uint32_t {
#define X(id, ...) id,
  CUDAWATCH_RULES(X)
#undef X
};

struct RuleInfo {
  Rule rule;
  std::string_view name;
  Severity severity;
  std::string_view summary;
};

inline constexpr std::array all_rules{
#define X(id, name, severity, summary) RuleInfo{Rule::id, name, Severity::severity, summary},
    CUDAWATCH_RULES(X)
#undef X
};

inline constexpr std::array<std::string_view, 3> severity_names{"note", "warning", "error"};

constexpr const RuleInfo& info_of(Rule rule) { return all_rules[static_cast<size_t>(rule)]; }
constexpr std::string_view name_of(Rule rule) { return info_of(rule).name; }
constexpr std::string_view name_of(Severity severity) { return severity_names[static_cast<size_t>(severity)]; }

// The rule that this one was split from, or else itself. Users' baselines, suppressions and --fail-on lists may know a
// finding by that name.
constexpr Rule former_rule(Rule rule) { return rule == Rule::copy_arguments ? Rule::api_error : rule; }

// Whether a finding keeps a run from looking healthy. Of the notes, these say that it stalled or was not fully watched.
constexpr bool needs_attention(Rule rule, Severity severity) {
  return severity != Severity::note || rule == Rule::coverage || rule == Rule::hang;
}

constexpr std::optional<Rule> rule_named(std::string_view name) {
  for (const RuleInfo& info : all_rules) {
    if (info.name == name) return info.rule;
  }
  return std::nullopt;
}

constexpr std::optional<Severity> severity_named(std::string_view name) {
  for (Severity severity : {Severity::note, Severity::warning, Severity::error}) {
    if (name_of(severity) == name) return severity;
  }
  return std::nullopt;
}

}  // namespace cudawatch
