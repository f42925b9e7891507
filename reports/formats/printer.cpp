#include "reports/formats/printer.h"

#include <algorithm>

#include "core/job_log.h"
#include "core/text.h"
#include "reports/formats/wording.h"

namespace cudawatch {
namespace {

// Select Graphic Rendition codes, by Style.
constexpr std::array<std::string_view, 6> style_codes{"1;36", "1;33", "1;31", "", "1", "2"};

// What a finding that is cut keeps, at the least.
constexpr size_t least_places = 6;
constexpr size_t least_first_notes = 3;
constexpr size_t least_stack_lines = 3;

// Then the tags already show what fails.
bool violations_are_the_errors(const Report& report) {
  return std::all_of(report.findings.begin(), report.findings.end(), [](const ReportFinding& item) {
    return item.violation == (item.finding.severity == Severity::error);
  });
}

// The last places matter least, and then the middle of the notes: a cause comes first among them, and a verdict last.
void shorten(std::vector<std::string>& lines, size_t places, size_t most) {
  if (lines.size() <= most) return;
  const size_t excess = lines.size() - most + 1;
  const size_t from_places = std::min(excess, places - std::min(places, least_places));
  const auto cut = [&](size_t first, size_t count) {
    const auto start = lines.begin() + static_cast<ptrdiff_t>(std::min(first, lines.size() - count));
    return lines.erase(start, start + static_cast<ptrdiff_t>(count));
  };
  cut(places + least_first_notes, excess - from_places);
  cut(places - from_places, from_places);
  lines.push_back(text("... the report has {} more lines", excess));
}

void shorten(std::vector<StackLine>& stack, size_t most) {
  if (stack.size() <= most) return;
  stack.resize(most);
  stack.back() = {"..."};
}

}  // namespace

Printer::Printer(const Report& report, bool colour)
    : report_(report), colour_(colour), marks_violations_(!violations_are_the_errors(report)) {}

std::string Printer::styled(std::string_view value, Style style) const {
  const std::string_view code = style_codes.at(static_cast<size_t>(style));
  return colour_ && !code.empty() ? text("\x1b[{}m{}\x1b[0m", code, value) : std::string(value);
}

void Printer::line(std::string_view value, Style style) { out_ += styled(value, style) + '\n'; }

void Printer::more(std::string_view lead, uint64_t total, size_t shown, std::string_view one, std::string_view many) {
  if (total <= shown) return;
  line(text("{}... and {} more {}", lead, total - shown, total - shown == 1 ? one : many), Style::dim);
}

void Printer::write_finding(const ReportFinding& item, size_t most_lines) {
  const Finding& finding = item.finding;
  const bool is_marked = item.violation && marks_violations_;
  std::vector<std::string> sentences = explanation(report_, item);
  std::vector<StackLine> stack;
  if (finding.severity != Severity::note) stack = folded_stack(*item.stack);
  // A single frame of the user's has been named already.
  if (std::ranges::count(stack, true, &StackLine::is_users) == 1 || stack.size() == 1) stack.clear();

  // The message, the hint and the stack's heading take the rest.
  const size_t room = most_lines - (is_marked ? 3 : 2) - (stack.empty() ? 0 : 1);
  const size_t places = 1 + (finding.scope.empty() ? 0 : 1) + item.related.size();
  shorten(sentences, places, room - std::min(stack.size(), least_stack_lines));
  shorten(stack, room - sentences.size());

  out_ += '\n' + styled(tag_text(finding), static_cast<Style>(finding.severity));
  line(": " + finding.message, Style::bold);
  for (const std::string& sentence : sentences) line("  " + sentence);
  if (!stack.empty()) line("  stack:", Style::dim);
  for (const StackLine& frame : stack) line("    " + frame.text, frame.is_users ? Style::plain : Style::dim);
  if (is_marked) line("  this fails the run", Style::error);
  if (!finding.hint.empty()) line("  hint: " + finding.hint);
}

std::string Printer::finish() && { return inert_in_logs(std::move(out_), plain_escapes); }

}  // namespace cudawatch
