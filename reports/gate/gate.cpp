#include "reports/gate/gate.h"

#include <algorithm>
#include <map>

#include "reports/files.h"
#include "reports/findings.h"
#include "reports/gate/budgets.h"

namespace cudawatch {
namespace {

void add_unless_suppressed(std::vector<ReportFinding> findings, const Gate& gate, Report& report) {
  for (ReportFinding& finding : findings) {
    const Suppression* suppression = find_suppression(gate.suppressions, finding);
    if (suppression != nullptr) {
      finding.suppressed_by = suppression->text;
      ++report.verdict.suppressions[suppression - gate.suppressions.data()].findings;
    }
    (suppression != nullptr ? report.suppressed : report.findings).push_back(std::move(finding));
  }
}

// Findings in one function can share a fingerprint, so each baseline entry matches only one. Equal messages are paired
// first, so that the unmatched finding is the new one. Returns how many baseline entries were not matched.
size_t mark_known(const Baseline& baseline, std::vector<ReportFinding>& findings) {
  std::multimap<std::string_view, const Baseline::Known*> unused;
  for (const Baseline::Known& known : baseline.findings) unused.emplace(known.fingerprint, &known);
  for (bool same_words : {true, false}) {
    for (ReportFinding& item : findings) {
      const std::string message = lowercase(item.finding.message);
      for (auto [entry, end] = unused.equal_range(item.fingerprint); !item.known && entry != end; ++entry) {
        const Baseline::Known& known = *entry->second;
        if (known.severity < item.finding.severity || (same_words && known.message != message)) continue;
        item.known = true;
        unused.erase(entry);
        break;
      }
    }
  }
  return unused.size();
}

std::vector<std::string> obstacles_in(const Report& report, const Options& options) {
  std::vector<std::string> obstacles = report.unreadable;
  for (const ProcessReport& process : report.processes) {
    if (!process.incomplete) continue;
    obstacles.push_back(text("the journal of pid {} is incomplete, so findings may be missing", process.info.pid));
  }
  if (report.processes.empty() && report.unreadable.empty() && !options.allow_no_cuda) {
    obstacles.emplace_back("no CUDA process was watched; give --allow-no-cuda if that is expected");
  }
  return obstacles;
}

}  // namespace

Gate load_gate(const Options& options) {
  Gate gate{options};
  if (const std::string& path = options.suppressions; !path.empty()) {
    gate.suppressions = parse_suppressions(read_input(path, max_suppressions_bytes), path);
  }
  if (const std::string& path = options.baseline; !path.empty()) {
    gate.baseline = parse_baseline(read_input(path, max_baseline_bytes), path);
  }
  return gate;
}

void apply_gate(const Gate& gate, Report& report) {
  Verdict& verdict = report.verdict;
  verdict.suppressions_file = printable(gate.options.suppressions);
  for (const Suppression& suppression : gate.suppressions) {
    verdict.suppressions.push_back({suppression.text, suppression.line});
  }
  add_unless_suppressed(std::exchange(report.findings, {}), gate, report);
  if (gate.baseline) {
    verdict.baseline_file = printable(gate.options.baseline);
    verdict.fixed = mark_known(*gate.baseline, report.findings);
  }
  add_unless_suppressed(budget_findings(report, gate.options, gate.baseline ? &*gate.baseline : nullptr), gate, report);
  sort_by_severity(report.findings);

  for (ReportFinding& item : report.findings) {
    item.violation = !item.known && gate.options.fail_on.is_violation(item.finding.rule, item.finding.severity);
    verdict.violations += item.violation ? 1 : 0;
  }
  // Formats cut the list short, and must not cut what fails the job.
  std::stable_partition(report.findings.begin(), report.findings.end(),
                        [](const ReportFinding& item) { return item.violation; });
  verdict.obstacles = obstacles_in(report, gate.options);
  verdict.obstacles.insert(verdict.obstacles.end(), gate.bad_files.begin(), gate.bad_files.end());
}

}  // namespace cudawatch
