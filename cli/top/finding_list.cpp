#include <algorithm>

#include "cli/top/panels.h"
#include "core/text.h"
#include "reports/formats/wording.h"

namespace cudawatch::top {
namespace {

constexpr size_t most_findings = 100;
constexpr size_t most_problems = 8;
constexpr size_t most_sentence_bytes = 2000;

// The lead begins the first row, and the others are indented.
void add_paragraph(Rows& rows, const Span& lead, const Span& body, size_t priority, const Canvas& canvas) {
  const size_t width = canvas.width - std::min(canvas.width / 2, std::max<size_t>(lead.text.size(), 4));
  Span start = lead;
  for (std::string& line : wrapped(clipped(body.text, most_sentence_bytes), width))
    rows.push_back({{std::exchange(start, {"    "}), {std::move(line), body.tone}}, priority++});
}

void add_rest(Rows& rows, size_t total, size_t shown, size_t priority) {
  if (total > shown) rows.push_back({{{text("... and {} more", total - shown), Tone::faint}}, priority});
}

}  // namespace

Rows finding_list(const Report& report, const Canvas& canvas) {
  constexpr std::array tones{Tone::note, Tone::warning, Tone::error};
  Rows rows;
  size_t priority = 2;
  for (const ReportFinding& item : std::span(report.findings).first(std::min(report.findings.size(), most_findings))) {
    const Finding& finding = item.finding;
    if (finding.severity == Severity::note) priority = std::max<size_t>(priority, 8);
    add_paragraph(rows, {tag_text(finding) + ": ", tones[static_cast<size_t>(finding.severity)]},
                  {finding.message, Tone::strong}, priority, canvas);
    std::vector<std::string> sentences = explanation(report, item);
    if (!finding.hint.empty()) sentences.push_back("hint: " + finding.hint);
    for (size_t i = 0; i < sentences.size(); ++i)
      add_paragraph(rows, {"  "}, {sentences[i]}, 2 * priority + 1 + i, canvas);
    ++priority;
  }
  add_rest(rows, report.findings.size(), most_findings, priority);

  const size_t problems = std::min(report.unreadable.size(), most_problems);
  for (size_t i = 0; i < problems; ++i)
    add_paragraph(rows, {"unreadable: ", Tone::warning}, {report.unreadable[i]}, 6 + 2 * i, canvas);
  add_rest(rows, report.unreadable.size(), problems, 6 + 2 * problems);
  return rows;
}

}  // namespace cudawatch::top
