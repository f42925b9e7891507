#include <algorithm>
#include <utility>

#include "cli/top/panels.h"
#include "core/text.h"
#include "reports/formats/wording.h"

namespace cudawatch::top {
namespace {

constexpr size_t bar_width = 10;
constexpr double nearly_full = 0.9;

// What one row's cells are made from.
struct Subject {
  const ProcessReport& process;
  const Activity& activity;
  const Canvas& canvas;
  const ContextRecord* context = nullptr;  // the fullest, if it has any
  const History* history = nullptr;
  uint64_t bytes = 0;  // now, or at its peak once the process has ended
  double share = 0;

  bool is_live() const { return process.ending == Ending::running; }
};

Subject subject_of(const ProcessReport& process, const Activity& activity, const Canvas& canvas) {
  Subject subject{process, activity, canvas};
  for (size_t i = 0; i < process.contexts.size(); ++i) {
    const ContextRecord& record = process.contexts[i].record;
    const uint64_t bytes = subject.is_live() ? record.now.backing_bytes()
                                             : std::max(record.peak_backing_bytes, record.at_peak.backing_bytes());
    const double share =
        record.capacity_bytes == 0 ? 0 : static_cast<double>(bytes) / static_cast<double>(record.capacity_bytes);
    if (subject.context != nullptr && share < subject.share) continue;
    subject.context = &record;
    subject.history = &activity.histories[i];
    subject.bytes = bytes;
    subject.share = share;
  }
  return subject;
}

Span rank_cell(const Subject& row) {
  const std::optional<int64_t>& rank = row.process.info.rank;
  return {rank ? text("{}", *rank) : ""};
}

Span pid_cell(const Subject& row) { return {text("{}", row.process.info.pid)}; }

Span host_cell(const Subject& row) { return {clipped(row.process.info.host, 16)}; }

Span memory_cell(const Subject& row) {
  if (row.context == nullptr) return {};
  return {text("{}{} / {}", row.is_live() ? "" : "peak ", size_text(row.bytes), size_text(row.context->capacity_bytes)),
          row.share >= nearly_full ? Tone::warning : Tone::plain};
}

Span gauge_cell(const Subject& row) {
  if (row.context == nullptr) return {};
  return {gauge(row.share, bar_width, row.canvas), row.share >= nearly_full ? Tone::warning : Tone::good};
}

Span history_cell(const Subject& row) {
  if (row.history == nullptr) return {};
  const uint64_t now_ns = row.process.duration_ns;
  const uint64_t from_ns = now_ns - std::min(now_ns, history_ns);
  return {sparkline(highest_levels(row.history->backing, from_ns, now_ns, bar_width), row.canvas), Tone::note};
}

Span tensors_cell(const Subject& row) {
  const bool has_tensors = row.is_live() && row.context != nullptr && row.context->followed_pools != 0;
  return {has_tensors ? size_text(row.context->tensor_bytes) : ""};
}

Span launches_cell(const Subject& row) {
  const std::optional<double>& rate = row.activity.launches_per_second;
  if (!rate) return {"-"};
  return {*rate > 0 && *rate < 10 ? text("{:.1f}", *rate) : text("{:.0f}", *rate)};
}

Span work_cell(const Subject& row) {
  if (!row.is_live()) return {ending_text(row.process)};
  const auto has_faulted = [](const ContextReport& context) { return context.record.state == ContextState::faulted; };
  if (std::ranges::any_of(row.process.contexts, has_faulted)) return {"a fault killed its context", Tone::error};
  const std::vector<BusyStream> busy = busy_streams(row.process);
  if (busy.empty()) return {row.activity.launches_per_second.value_or(0) > 0 ? "between kernels" : "idle"};
  const StreamReport& first = *busy.front().stream;
  const std::string more = busy.size() > 1 ? ", and " + count_text(busy.size() - 1, "more stream") : "";
  if (first.record.state == StreamState::running)
    return {text("{} in {}{}", duration_text(first.record.running_ns), first.work, more), busy.front().tone};
  return {
      text("{} {}{}", first.record.state == StreamState::queued ? "waits to run" : "last launched", first.work, more)};
}

struct Column {
  std::string_view heading;
  Span (*cell)(const Subject&);
  bool is_number = false;
  size_t priority = 0;  // on a narrow screen, the highest goes first; 0 stays
};

constexpr std::array all_columns{
    Column{"RANK", rank_cell, true},
    Column{"PID", pid_cell, true},
    Column{"HOST", host_cell, false, 4},
    Column{"MEMORY", memory_cell, true, 1},
    Column{"FULL", gauge_cell, false, 6},
    Column{"HISTORY", history_cell, false, 5},
    Column{"TENSORS", tensors_cell, true, 3},
    Column{"LAUNCHES/S", launches_cell, true, 2},
    Column{"NOW", work_cell},
};

struct FilledColumn {
  std::vector<Span> cells;  // the heading first; all of one width
  size_t width = 0;
  size_t priority = 0;
};

// Empty if it has nothing to say.
FilledColumn filled(const Column& column, const std::vector<Subject>& subjects) {
  std::vector<Span> cells{{std::string(column.heading), Tone::strong}};
  for (const Subject& subject : subjects) {
    cells.push_back(column.cell(subject));
    if (!subject.is_live()) cells.back().tone = Tone::faint;
  }
  const std::string usual = column.cell == host_cell ? cells.back().text : "";
  if (std::all_of(cells.begin() + 1, cells.end(), [&](const Span& cell) { return cell.text == usual; })) return {};
  size_t width = 0;
  for (const Span& cell : cells) width = std::max(width, columns_of(cell.text));
  for (Span& cell : cells) {
    cell.text.insert(column.is_number ? 0 : cell.text.size(), width - columns_of(cell.text), ' ');
    cell.text += "  ";
  }
  return {std::move(cells), width + 2, column.priority};
}

// The last column may be cut, but keeps room for a time and the start of a kernel's name.
std::vector<FilledColumn> columns_that_fit(const std::vector<Subject>& subjects, size_t width) {
  constexpr size_t least_last_width = 28;
  std::vector<FilledColumn> columns;
  size_t needed = least_last_width;
  for (const Column& column : all_columns) {
    columns.push_back(filled(column, subjects));
    if (&column != &all_columns.back()) needed += columns.back().width;
  }
  while (needed > width) {
    FilledColumn& least_needed = *std::ranges::max_element(columns, {}, &FilledColumn::priority);
    if (least_needed.priority == 0) break;
    needed -= std::exchange(least_needed, {}).width;
  }
  return columns;
}

}  // namespace

Rows process_table(const Overview& overview, std::optional<size_t> selected, const Canvas& canvas) {
  std::vector<Subject> subjects;
  Rows rows{{{{"  "}}, 2}};
  const size_t centre = selected.value_or(0);
  for (size_t i = 0; i < overview.activities.size(); ++i) {
    subjects.push_back(subject_of(overview.report.processes[i], overview.activities[i], canvas));
    rows.push_back({{i == selected ? Span{"> ", Tone::selected} : Span{"  "}}, i > centre ? i - centre : centre - i});
  }
  for (FilledColumn& column : columns_that_fit(subjects, canvas.width)) {
    for (size_t i = 0; i < column.cells.size(); ++i) rows[i].spans.push_back(std::move(column.cells[i]));
  }
  return rows;
}

}  // namespace cudawatch::top
