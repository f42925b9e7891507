#include "cli/top/view.h"

#include <algorithm>

#include "cli/top/panels.h"
#include "core/text.h"
#include "reports/formats/wording.h"

namespace cudawatch::top {
namespace {

constexpr size_t processes_a_page = 8;
constexpr size_t blank_priority = 5;
constexpr size_t printed_width = 120;

Row title_row(const Overview& overview) {
  const Report& report = overview.report;
  const size_t live = std::ranges::count(report.processes, Ending::running, &ProcessReport::ending);
  std::string counts = text("{} running", live);
  if (report.processes.size() > live) counts += text(", {} ended", report.processes.size() - live);
  if (overview.left_out > 0) counts += text(", {} older not shown", overview.left_out);
  if (!report.unreadable.empty()) counts += text(", {} unreadable", report.unreadable.size());
  const bool has_error = !report.findings.empty() && report.findings.front().finding.severity == Severity::error;
  return {{{"cudawatch top: ", Tone::strong},
           {counts + "; "},
           {tally_text(report), has_error ? Tone::error : Tone::plain},
           {"  " + overview.path, Tone::faint}},
          1};
}

Row no_process_row(const Overview& overview) { return {{{text("no process to show in {} yet", overview.path)}}}; }

void add_panel(Rows& rows, const Rows& panel) {
  if (panel.empty()) return;
  rows.push_back({{}, blank_priority});
  append(rows, panel);
}

size_t moved(size_t position, Key key, size_t page, size_t last) {
  switch (key) {
    case Key::up:
      return std::min(position - std::min<size_t>(position, 1), last);
    case Key::down:
      return std::min(position + 1, last);
    case Key::page_up:
      return std::min(position - std::min(position, page), last);
    case Key::page_down:
      return std::min(position + page, last);
    case Key::home:
      return 0;
    case Key::end:
      return last;
    default:
      return std::min(position, last);
  }
}

// The keys stay on the last row.
Rows with_keys(Rows rows, std::string keys, size_t height) {
  if (rows.size() < height) rows.resize(height - 1);
  rows.push_back({{{std::move(keys), Tone::faint}}, 2});
  return fitted(std::move(rows), height);
}

}  // namespace

Rows View::processes_page(const Overview& overview, const Canvas& canvas, Key key) {
  const std::vector<ProcessReport>& processes = overview.report.processes;
  Rows rows{title_row(overview)};
  std::string keys = "q quit  tab findings";
  if (processes.empty()) {
    add_panel(rows, {no_process_row(overview)});
  } else {
    const size_t found = std::ranges::find(processes, selected_journal_, &ProcessReport::journal) - processes.begin();
    const size_t selected = moved(found < processes.size() ? found : 0, key, processes_a_page, processes.size() - 1);
    // Until the user chooses one, it is the first, and so a live one if there is any.
    if (key != Key::none && key != Key::next_page) selected_journal_ = processes[selected].journal;
    add_panel(rows, process_table(overview, selected, canvas));
    add_panel(rows, process_details(overview, selected, canvas));
    keys += text("  up/down process {} of {}", selected + 1, processes.size());
  }
  add_panel(rows, finding_list(overview.report, canvas));
  return with_keys(std::move(rows), keys, canvas.height);
}

Rows View::findings_page(const Overview& overview, const Canvas& canvas, Key key) {
  const Rows list = finding_list(overview.report, canvas);
  const size_t room = std::min(list.size(), std::max<size_t>(canvas.height, 3) - 2);
  first_finding_row_ = moved(first_finding_row_, key, room, list.size() - room);
  Rows rows{title_row(overview)};
  for (const Row& row : std::span(list).subspan(first_finding_row_, room)) rows.push_back({row.spans});
  std::string keys = "q quit  tab processes";
  if (room < list.size())
    keys += text("  up/down rows {}-{} of {}", first_finding_row_ + 1, first_finding_row_ + room, list.size());
  return with_keys(std::move(rows), keys, canvas.height);
}

Rows View::rows(const Overview& overview, const Canvas& canvas, Key key) {
  if (key == Key::next_page) shows_findings_ = !shows_findings_;
  return shows_findings_ ? findings_page(overview, canvas, key) : processes_page(overview, canvas, key);
}

Rows everything(const Overview& overview, bool has_unicode) {
  const Canvas canvas{.width = printed_width, .has_unicode = has_unicode};
  Rows rows{title_row(overview)};
  add_panel(rows, overview.activities.empty() ? Rows{no_process_row(overview)} : process_table(overview, {}, canvas));
  for (size_t i = 0; i < overview.activities.size(); ++i) add_panel(rows, process_details(overview, i, canvas));
  add_panel(rows, finding_list(overview.report, {.width = SIZE_MAX}));
  return rows;
}

}  // namespace cudawatch::top
