// What the pytest plugin runs after a test that had findings.
#include <unistd.h>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "core/job_log.h"
#include "core/journal/reader.h"
#include "core/option_values.h"
#include "reports/formats/wording.h"
#include "reports/gate/gate.h"
#include "reports/report_builder.h"

namespace cudawatch {
namespace {

// Naming the frames of a large program takes seconds, so all that cannot fail the test goes first. So do the sites,
// whose growth is no one test's doing.
void keep_findings_after(uint64_t number, const FailOn& fail_on, Snapshot& snapshot) {
  std::erase_if(snapshot.findings, [&](const Finding& finding) {
    return finding.last_number <= number || finding.is_expected ||
           !fail_on.is_violation(finding.rule, finding.severity);
  });
  for (Finding& finding : snapshot.findings) {
    if (finding.first_number > number) continue;
    finding.scope.clear();
    finding.notes.emplace_back("it was also seen before this test, and the figures may be those of that time");
  }
  for (ContextSnapshot& context : snapshot.contexts) context.block_maps.clear();
  snapshot.sites.clear();
  snapshot.tensor_sites.clear();
  snapshot.allocations.clear();
  snapshot.configurations.clear();
  snapshot.streams.clear();
  snapshot.threads.clear();
  snapshot.pauses.clear();
}

}  // namespace

int at_test_command(const Request& request) {
  Gate gate = load_gate(request.options);
  // These are budgets for the whole run.
  gate.options.max_peak = gate.options.max_leak = std::nullopt;
  Snapshot snapshot = read_journal(request.arguments.at(0));
  keep_findings_after(parse_integer(request.arguments.at(1), 0, UINT64_MAX), gate.options.fail_on, snapshot);
  if (snapshot.findings.empty()) return 0;

  ReportBuilder builder;
  builder.add(std::move(snapshot), request.arguments.front());
  Report report = std::move(builder).finish();
  apply_gate(gate, report);
  std::vector<std::string> violations;
  for (const ReportFinding& item : report.findings) {
    if (!item.violation || item.finding.rule == Rule::budget) continue;
    std::string& words = violations.emplace_back(text("{}: {}", tag_text(item.finding), item.finding.message));
    for (const std::string& line : explanation(report, item)) words += "\n  " + line;
    if (!item.finding.hint.empty()) words += "\n  hint: " + item.finding.hint;
  }
  print(STDOUT_FILENO, inert_in_logs(join(violations, "\n\n"), plain_escapes));
  return violations.empty() ? 0 : status_violation;
}

}  // namespace cudawatch
