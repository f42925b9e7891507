#include "core/job_log.h"
#include "core/text.h"
#include "reports/formats/folded_notes.h"
#include "reports/formats/formats.h"
#include "reports/formats/wording.h"

namespace cudawatch {
namespace {

// GitHub drops a step summary of more than 1 MiB. The other half is left for the rest of the step.
constexpr size_t findings_room = 400 * KiB;
constexpr size_t max_block_bytes = 16 * KiB;
constexpr size_t max_table_rows = 64;
constexpr size_t max_cell_bytes = 120;

// Longer than any run of backticks in `value`. Code is the one place where Markdown, HTML and links are all inert.
std::string fence_for(std::string_view value, size_t shortest) {
  std::string fence(shortest, '`');
  while (value.find(fence) != std::string_view::npos) fence += fence;
  return fence;
}

std::string code_block(std::string_view value) {
  const std::string content = clipped(value, max_block_bytes);
  return text("{0}text\n{1}\n{0}\n\n", fence_for(content, 3), content);
}

std::string code_cell(std::string_view value) {
  std::string content;
  // A backslash before an escaped bar would undo the escape in some parsers.
  for (char c : clipped(value, max_cell_bytes)) content += c == '|' ? "\\x7c" : std::string(1, c);
  return text("{0} {1} {0}", fence_for(content, 1), content);
}

std::string finding_section(const Report& report, const ReportFinding& item) {
  std::string body = description(report, item);
  const std::vector<StackLine> stack = folded_stack(*item.stack);
  if (!stack.empty()) body += "\nstack:";
  for (const StackLine& frame : stack) body += "\n  " + frame.text;
  return text("### {}: {}{}\n\n{}", name_of(item.finding.severity), name_of(item.finding.rule),
              item.violation ? " (fails the job)" : "", code_block(body));
}

std::string findings_sections(const Report& report) {
  const std::vector<ReportFinding> items = with_notes_folded(report.findings);
  std::string out;
  size_t shown = 0;
  for (; shown < items.size() && out.size() < findings_room; ++shown) out += finding_section(report, items[shown]);
  if (shown < items.size()) out += text("{} more findings are in the JSON report.\n\n", items.size() - shown);
  return out;
}

std::string contexts_table(const Report& report) {
  std::string rows;
  size_t count = 0;
  for (const ProcessReport& process : report.processes) {
    for (const ContextReport& context : process.contexts) {
      if (count++ >= max_table_rows) continue;
      const ContextRecord& record = context.record;
      rows +=
          text("| {} | {} | {} | {} | {} | {} | {} |\n",
               code_cell(text("{}: {}", process_text(report, process), process.command)),
               code_cell(device_text(context)), size_text(record.at_peak.live_bytes), size_text(record.capacity_bytes),
               size_text(record.now.live_bytes), record.allocations, record.launches);
    }
  }
  if (count == 0) return {};
  const std::string more =
      count > max_table_rows ? text("{} more contexts are in the JSON report.\n\n", count - max_table_rows) : "";
  return "| Process | Device | Peak | Capacity | Live at the end | Allocations | Launches |\n"
         "|---|---|--:|--:|--:|--:|--:|\n" +
         rows + "\n" + more;
}

}  // namespace

std::string render_markdown(const Report& report, const Rendering& /*rendering*/) {
  const std::string outcome = report.verdict.passed() ? "found " + verdict_text(report) : "failed";
  std::string out = text("## cudawatch {}: {}\n\n", outcome, tally_text(report));
  if (!report.verdict.obstacles.empty()) out += code_block(join(report.verdict.obstacles, "\n"));
  out += findings_sections(report) + contexts_table(report);
  if (const std::vector<std::string> lines = remarks(report); !lines.empty()) out += code_block(join(lines, "\n"));
  return inert_in_logs(std::move(out), plain_escapes);
}

}  // namespace cudawatch
