#include "reports/gate/suppressions.h"

#include <set>

#include "core/job_log.h"
#include "reports/formats/formats.h"

namespace cudawatch {

std::string render_suppressions(const Report& report, const Rendering& /*rendering*/) {
  std::string out = "# rule:pattern lines for cudawatch --suppressions. Delete those whose findings should be fixed.\n";
  std::set<std::string> written;
  for (const ReportFinding& item : report.findings) {
    // A budget is raised, not suppressed.
    if (item.finding.rule == Rule::budget || (item.finding.severity == Severity::note && !item.violation)) continue;
    const std::string line = suppression_for(item);
    if (written.insert(line).second) out += text("\n# {}\n{}\n", clipped(item.finding.message, 200), line);
  }
  return inert_in_logs(std::move(out), plain_escapes);
}

}  // namespace cudawatch
