#include "reports/gate/gate.h"

#include <algorithm>
#include <set>

#include "reports/files.h"
#include "reports/findings.h"
#include "reports/gate/budgets.h"
#include "reports/gate/suppression_index.h"

namespace cudawatch {
namespace {

void add_unless_suppressed(std::vector<ReportFinding> findings, const Gate& gate, Report& report) {
  SuppressionIndex index(gate.suppressions);
  for (ReportFinding& finding : findings) {
    if (finding.finding.is_expected) {
      finding.suppressed_by = "a test that expects it";
      report.suppressed.push_back(std::move(finding));
      continue;
    }
    const Suppression* suppression = index.find(finding);
    if (suppression != nullptr) {
      finding.suppressed_by = suppression->text;
      ++report.verdict.suppressions[suppression - gate.suppressions.data()].findings;
    }
    (suppression != nullptr ? report.suppressed : report.findings).push_back(std::move(finding));
  }
}

// A baseline from before a rule was split off has the finding with the former rule's severity.
Severity least_severity_to_excuse(const Finding& finding) {
  const Rule former = former_rule(finding.rule);
  return former == finding.rule ? finding.severity : std::min(finding.severity, info_of(former).severity);
}

// Findings in one function can share a fingerprint, so each baseline entry matches only one. Equal messages are paired
// first, so that the unmatched finding is the new one. Returns how many baseline entries were not matched.
size_t mark_known(const Baseline& baseline, std::vector<ReportFinding>& findings) {
  using Entry = std::tuple<std::string_view, Severity, std::string_view>;  // fingerprint, severity, message
  std::multiset<Entry> unused;
  for (const Baseline::Known& known : baseline.findings)
    unused.emplace(known.fingerprint, known.severity, known.message);
  for (bool same_words : {true, false}) {
    for (ReportFinding& item : findings) {
      if (item.finding.is_merged) continue;
      const std::string message = same_words ? lowercase(item.finding.message) : "";
      for (const Severity severity : {Severity::note, Severity::warning, Severity::error}) {
        if (item.known || severity < least_severity_to_excuse(item.finding)) continue;
        const auto entry = unused.lower_bound({item.fingerprint, severity, message});
        if (entry == unused.end()) continue;
        const auto& [fingerprint, its_severity, words] = *entry;
        item.known = fingerprint == item.fingerprint && its_severity == severity && (!same_words || words == message);
        if (item.known) unused.erase(entry);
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

template <class Parse>
auto load_file(const std::string& path, uint64_t limit, Parse parse) {
  try {
    return parse(read_input(path, limit), path);
  } catch (const std::bad_alloc&) {
    throw FileError(text("{}: there is not enough memory to read it", printable(path)));
  }
}

}  // namespace

Gate load_gate(const Options& options) {
  Gate gate{options};
  if (const std::string& path = options.suppressions; !path.empty()) {
    gate.suppressions = load_file(path, max_suppressions_bytes, parse_suppressions);
  }
  if (const std::string& path = options.baseline; !path.empty()) {
    gate.baseline = load_file(path, max_baseline_bytes, parse_baseline);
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
