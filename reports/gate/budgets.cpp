#include "reports/gate/budgets.h"

#include <algorithm>

#include "core/topics.h"
#include "reports/findings.h"

namespace cudawatch {
namespace {

struct Excess {
  Occurrence where;
  uint64_t bytes = 0;
  uint64_t budget = 0;
  StackRef holder = empty_stack();
  uint64_t holder_bytes = 0;
};

// Moves the worst to the front.
const Excess& worst(std::vector<Excess>& excesses) {
  std::stable_sort(excesses.begin(), excesses.end(),
                   [](const Excess& a, const Excess& b) { return a.bytes - a.budget > b.bytes - b.budget; });
  return excesses.front();
}

ReportFinding finding_about(const std::vector<Excess>& excesses, std::string_view topic, std::string message,
                            std::string hint) {
  const Excess& shown = excesses.front();
  ReportFinding item{.finding = make_finding(Rule::budget, std::move(message), std::move(hint)), .stack = shown.holder};
  item.finding.topic = topic;
  item.finding.count = excesses.size();
  item.finding.stack_label = text("the largest holder, with {}, allocated", size_text(shown.holder_bytes));
  item.finding.details = {{"bytes", shown.bytes}, {"budget_bytes", shown.budget}, {"holder_bytes", shown.holder_bytes}};
  for (const Excess& excess : excesses) item.occurrences.push_back(excess.where);
  item.fingerprint = fingerprint_of(item.finding, *item.stack);
  return item;
}

void name_largest_holder(const ContextReport& context, Excess& excess) {
  std::unordered_map<uint64_t, uint64_t> by_call_site;
  for (const SiteReport& site : context.sites.items) {
    const uint64_t bytes = by_call_site[site.stack->origin().call_site] += site.bytes_at_peak;
    if (bytes <= excess.holder_bytes) continue;
    excess.holder = site.stack;
    excess.holder_bytes = bytes;
  }
}

std::vector<Excess> peaks_over(const Report& report, const std::function<uint64_t(const ProcessReport&)>& budget_of) {
  std::vector<Excess> excesses;
  for (size_t p = 0; p < report.processes.size(); ++p) {
    const ProcessReport& process = report.processes[p];
    const uint64_t budget = budget_of(process);
    for (size_t c = 0; c < process.contexts.size(); ++c) {
      const ContextRecord& record = process.contexts[c].record;
      if (record.at_peak.live_bytes <= budget) continue;
      excesses.push_back({{p, id_at<ContextId>(c), record.peak_ns}, record.at_peak.live_bytes, budget});
      name_largest_holder(process.contexts[c], excesses.back());
    }
  }
  return excesses;
}

std::vector<Excess> leaks_over(const Report& report, uint64_t budget) {
  std::vector<Excess> totals(report.processes.size());
  for (const ReportFinding& item : report.findings) {
    for (const Occurrence& occurrence : item.occurrences) {
      Excess& total = totals[occurrence.process];
      const uint64_t bytes = total.bytes + occurrence.unfreed_bytes;
      if (occurrence.unfreed_bytes > total.holder_bytes) {
        const Occurrence at_end{occurrence.process, occurrence.context,
                                report.processes[occurrence.process].duration_ns};
        total = {at_end, bytes, budget, item.stack, occurrence.unfreed_bytes};
      }
      total.bytes = bytes;
    }
  }
  std::erase_if(totals, [&](const Excess& total) { return total.bytes <= budget; });
  return totals;
}

// A command that the baseline lacks, perhaps only for a temporary path in it, is held to the highest peak there.
uint64_t earlier_peak(const Baseline& baseline, const ProcessReport& process) {
  const auto same = baseline.peak_by_command.find(lowercase(process.command));
  if (same != baseline.peak_by_command.end()) return same->second;
  uint64_t highest = 0;
  for (const auto& [command, peak] : baseline.peak_by_command) highest = std::max(highest, peak);
  return highest;
}

uint64_t with_tolerance(uint64_t bytes, double percent) {
  const long double allowed = bytes + static_cast<long double>(bytes) * percent / 100;
  return allowed >= static_cast<long double>(UINT64_MAX) ? UINT64_MAX : static_cast<uint64_t>(allowed);
}

std::string over_text(const Excess& excess, std::string_view flag) {
  return text("{} over {} {}", size_text(excess.bytes - excess.budget), flag, size_text(excess.budget));
}

}  // namespace

std::vector<ReportFinding> budget_findings(const Report& report, const Options& options, const Baseline* baseline) {
  std::vector<ReportFinding> findings;
  const auto peak_budget = [&](const ProcessReport&) { return options.max_peak.value_or(UINT64_MAX); };
  if (std::vector<Excess> over = peaks_over(report, peak_budget); !over.empty()) {
    const Excess& excess = worst(over);
    findings.push_back(
        finding_about(over, topics::max_peak,
                      text("device memory peaked at {}, {}", size_text(excess.bytes), over_text(excess, "--max-peak")),
                      "the HTML report's flame graph shows who held the peak"));
  }
  if (std::vector<Excess> over = leaks_over(report, options.max_leak.value_or(UINT64_MAX)); !over.empty()) {
    const Excess& excess = worst(over);
    findings.push_back(
        finding_about(over, topics::max_leak,
                      text("{} was never freed, {}", size_text(excess.bytes), over_text(excess, "--max-leak")),
                      "the leak and growth findings name each call site"));
  }
  if (baseline == nullptr || baseline->peak_by_command.empty()) return findings;

  const auto allowed = [&](const ProcessReport& process) {
    return with_tolerance(earlier_peak(*baseline, process), options.baseline_tolerance);
  };
  if (std::vector<Excess> over = peaks_over(report, allowed); !over.empty()) {
    const Excess& excess = worst(over);
    const uint64_t before = earlier_peak(*baseline, report.processes[excess.where.process]);
    findings.push_back(finding_about(
        over, topics::baseline,
        text("device memory peaked at {}, up from the baseline's {} by more than the tolerance of {}%",
             size_text(excess.bytes), size_text(before), options.baseline_tolerance),
        "if the rise is intended, make this run's report.json the baseline, or raise --baseline-tolerance"));
    findings.back().finding.details["baseline_bytes"] = before;
  }
  return findings;
}

}  // namespace cudawatch
