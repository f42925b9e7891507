// What include/cudawatch.h and the Python module call. They may be of another version than this library, so a change
// to one of these functions needs a new name.
#include <climits>
#include <memory>

#include "core/job_log.h"
#include "core/journal/reader.h"
#include "core/rules/state_rules.h"
#include "shim/intercept/driver_wrappers.h"
#include "shim/platform/log.h"
#include "shim/process/expectations.h"
#include "shim/process/final_report.h"
#include "shim/process/lifetime.h"

#define CUDAWATCH_TEST_API extern "C" [[gnu::visibility("default")]]

namespace cudawatch {
namespace {

constexpr uintptr_t own_domain = 1;  // NVTX's are addresses
constexpr long long refused = -1;

// As if the program had called cuCtxSynchronize in each context, so that every part learns what that shows.
void wait_for_gpu() {
  Watch* watch = current_watch();
  // Waiting would break a capture.
  if (watch == nullptr || ReentryGuard::is_held() || watch->tracker.captures.any()) return;
  std::vector<ContextRef> contexts;
  as_our_own([&] { contexts = watch->tracker.registry.all(); });
  for (const ContextRef& context : contexts) {
    std::unique_ptr<InContext> current;
    as_our_own([&] {
      const std::lock_guard lock(context->visit);
      if (!context->closed && !context->faulted) current = std::make_unique<InContext>(context->handle);
    });
    const char no_parameters = 0;
    if (current && *current) {
      intercept(*row_named("cuCtxSynchronize"), &no_parameters,
                {[](const void*) { return driver.cuCtxSynchronize(); }});
    }
    as_our_own([&] { current.reset(); });
  }
}

template <class Allows>
std::optional<Rule> rule_if_allowed(const char* name, std::string_view purpose, Allows allows) {
  const std::string_view given = name != nullptr ? name : "";
  if (const std::optional<Rule> rule = rule_named(given); rule && allows(*rule)) return rule;
  as_our_own([&] {
    std::vector<std::string> allowed;
    for (const RuleInfo& info : all_rules) {
      if (allows(info.rule)) allowed.emplace_back(info.name);
    }
    log::print(inert_in_logs(text("cudawatch: '{}' is not a rule that a test can {}; give one of {}\n",
                                  printable(given), purpose, join(allowed, ", ")),
                             plain_escapes));
  });
  return std::nullopt;
}

long long count_findings(Watch& watch, std::optional<Rule> rule) {
  const Snapshot snapshot = parse_journal(watch.model.journal.bytes());
  uint64_t count = 0;
  for (const Finding& finding : all_findings(snapshot, [&](StackId id) { return watch.model.stacks.origin(id); })) {
    if (finding.severity != Severity::note && !finding.is_expected && rule.value_or(finding.rule) == finding.rule)
      count += finding.count;
  }
  return static_cast<long long>(count);
}

}  // namespace

CUDAWATCH_TEST_API void cudawatch_v1_push_scope(const char* name) {
  if (Thread* thread = Thread::available())
    as_our_own([&] { push_range(*thread, own_domain, name != nullptr ? name : ""); });
}

CUDAWATCH_TEST_API void cudawatch_v1_pop_scope() {
  if (Thread* thread = Thread::available()) as_our_own([&] { pop_range(*thread, own_domain); });
}

// Both wait first, so that a fault belongs to the side on which it was launched. Each returns how many findings of the
// rule have been excused so far, or -1 if it cannot be expected.
CUDAWATCH_TEST_API long long cudawatch_v1_begin_expect(const char* name) {
  const std::optional<Rule> rule = rule_if_allowed(name, "expect", Expectations::can_expect);
  if (!rule) return refused;
  wait_for_gpu();
  return expectations.begin(*rule);
}

CUDAWATCH_TEST_API long long cudawatch_v1_end_expect(const char* name) {
  const std::optional<Rule> rule = rule_if_allowed(name, "expect", Expectations::can_expect);
  if (!rule) return refused;
  wait_for_gpu();
  return expectations.end(*rule);
}

// Of every rule if the name is null. -1 for a rule that is known only once the process has ended, or if the count
// would be incomplete.
CUDAWATCH_TEST_API long long cudawatch_v1_count_findings(const char* name) {
  const auto is_known_now = [](Rule rule) { return rule != Rule::leak && rule != Rule::crash && rule != Rule::budget; };
  const std::optional<Rule> rule = name != nullptr ? rule_if_allowed(name, "count", is_known_now) : std::nullopt;
  if (name != nullptr && !rule) return refused;
  wait_for_gpu();
  long long count = 0;
  if (Watch* watch = watch_to_report()) as_our_own([&] { count = count_findings(*watch, rule); });
  return has_given_up() ? refused : count;
}

// For the pytest plugin. All is 0 or empty until CUDA has started.
struct Checkpoint {
  uint64_t findings;  // FindingLog::latest()
  int64_t bytes;      // these two are a MemoryMeter::Reading
  int64_t peak_bytes;
  int32_t has_dead_context;
  int32_t has_given_up;
  std::array<char, PATH_MAX> journal;
  std::array<char, PATH_MAX> command;
};

CUDAWATCH_TEST_API void cudawatch_v1_checkpoint(Checkpoint* now) {
  wait_for_gpu();
  *now = {};
  if (Watch* watch = watch_to_report()) {
    as_our_own([&] {
      const MemoryMeter::Reading reading = watch->model.memory.meter.read();
      now->findings = watch->model.findings.latest();
      now->bytes = reading.bytes;
      now->peak_bytes = reading.peak_bytes;
      for (const ContextRef& context : watch->tracker.registry.all()) now->has_dead_context |= context->faulted ? 1 : 0;
      watch->model.journal.whole_file().copy(now->journal.data(), now->journal.size() - 1);
      command_path().copy(now->command.data(), now->command.size() - 1);
    });
  }
  now->has_given_up = has_given_up() ? 1 : 0;
}

}  // namespace cudawatch
