#include "reports/formats/summary.h"

#include <algorithm>
#include <iterator>

#include "core/text.h"
#include "reports/formats/formats.h"
#include "reports/formats/printer.h"
#include "reports/formats/wording.h"

namespace cudawatch {
namespace {

constexpr size_t max_summary_findings = 20;
constexpr size_t screen_lines = 24;

bool is_a_gap(const ReportFinding& item) { return item.finding.rule == Rule::coverage; }

bool is_in_summary(const ReportFinding& item) {
  return item.violation || (!item.known && needs_attention(item.finding.rule, item.finding.severity));
}

// A gap that the user has suppressed or put in a baseline is a gap all the same.
bool was_fully_watched(const Report& report) {
  return report.unreadable.empty() && std::ranges::none_of(report.processes, &ProcessReport::incomplete) &&
         std::ranges::none_of(report.findings, is_a_gap) && std::ranges::none_of(report.suppressed, is_a_gap);
}

// "1 error, 2 notes", "no errors or warnings, 3 suppressed" or "no findings".
std::string outcome_text(const Report& report) {
  std::array<size_t, 3> fresh{};
  size_t known = 0;
  for (const ReportFinding& item : report.findings) {
    const bool is_old = item.known && item.finding.severity != Severity::note;
    ++(is_old ? known : fresh.at(static_cast<size_t>(item.finding.severity)));
  }
  const auto [notes, warnings, errors] = fresh;
  const size_t suppressed = report.suppressed.size();
  if (report.findings.empty() && suppressed == 0) return "no findings";
  std::vector<std::string> parts;
  if (errors > 0) parts.push_back(count_text(errors, "error"));
  if (warnings > 0) parts.push_back(count_text(warnings, "warning"));
  if (parts.empty()) parts.emplace_back(known + suppressed > 0 ? "no new errors or warnings" : "no errors or warnings");
  if (notes > 0) parts.push_back(count_text(notes, "note"));
  if (known > 0) parts.push_back(text("{} in the baseline", known));
  if (suppressed > 0) parts.push_back(text("{} suppressed", suppressed));
  return join(parts, ", ");
}

// It shows that the work was seen.
std::string work_done_text(const Report& report) {
  uint64_t launches = 0, peak = 0;
  for (const ProcessReport& process : report.processes) {
    for (const ContextReport& context : process.contexts) {
      launches += context.record.launches + context.record.graph_launches;
      peak = std::max(peak, context.record.at_peak.live_bytes);
    }
  }
  return text("{}, peak {}", count_text(launches, "launch", "launches"), size_text(peak));
}

}  // namespace

std::string render_summary(const Report& report, std::string_view file, bool colour) {
  if (file.empty()) return render_text(report, {.colour = colour});
  std::vector<ReportFinding> shown;
  std::ranges::copy_if(report.findings, std::back_inserter(shown), is_in_summary);
  Printer out(report, colour);
  for (size_t i = 0; i < std::min(shown.size(), max_summary_findings); ++i) out.write_finding(shown[i], screen_lines);
  out.more("\n", shown.size(), max_summary_findings, "finding", "findings");
  if (!shown.empty()) {
    out.line({});
    if (const std::string why = missing_lines_text(report, shown); !why.empty()) out.line("cudawatch: " + why);
  }
  if (!report.verdict.obstacles.empty()) out.line("cudawatch: " + verdict_text(report), Printer::Style::error);
  const std::string running = running_text(report);
  if (!running.empty()) out.line("cudawatch: " + running);

  const bool passed = report.verdict.passed();
  const std::string_view standing = was_fully_watched(report) ? (passed ? "" : "failed: ")
                                    : passed                  ? "not fully watched: "
                                                              : "failed, and not fully watched: ";
  out.line(text("cudawatch: {}{}{} ({}); see {}", standing, outcome_text(report), running.empty() ? "" : " so far",
                work_done_text(report), printable(file)),
           passed ? Printer::Style::bold : Printer::Style::error);
  return std::move(out).finish();
}

}  // namespace cudawatch
