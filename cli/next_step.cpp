#include "cli/next_step.h"

#include <algorithm>

#include "core/rules/crash.h"
#include "core/text.h"

namespace cudawatch {
namespace {

// A program that gives up leaves its memory behind, so a leak is no reason.
bool may_explain_a_failure(const ReportFinding& item) {
  return item.finding.severity != Severity::note && item.finding.rule != Rule::leak;
}

bool ran_kernels(const ProcessReport& process) {
  return std::ranges::any_of(process.contexts, [](const ContextReport& each) { return each.record.launches > 0; });
}

}  // namespace

std::string deep_check_to_try(const ChildResult& child, const Report& report, const Options& options) {
  if (child.status == 0 || child.was_interrupted || std::ranges::none_of(report.processes, ran_kernels) ||
      std::ranges::any_of(report.findings, may_explain_a_failure) ||
      std::ranges::any_of(report.suppressed, may_explain_a_failure)) {
    return {};
  }
  std::vector<std::string> checks;
  if (options.guard == Guard::off) checks.emplace_back("--guard after for a buffer overrun");
  if (!options.check_nan || !options.poison) checks.emplace_back("--poison --check-nan for a NaN or unset memory");
  if (!options.check_races) checks.emplace_back("--check-races for a missing wait between streams");
  if (checks.empty()) checks.emplace_back("compute-sanitizer for shared memory and races inside a kernel");
  const bool died_on_the_host = !rules::fault_signal_name(child.status - 128).empty();
  return text("no CUDA error explains the failure{}; if a kernel's results may be wrong, try {}",
              died_on_the_host ? ", and a debugger shows where the host faulted" : "", join(checks, ", or "));
}

}  // namespace cudawatch
