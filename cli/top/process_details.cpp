#include <algorithm>

#include "cli/top/panels.h"
#include "core/rules/hang.h"
#include "core/text.h"
#include "reports/formats/wording.h"

namespace cudawatch::top {
namespace {

constexpr size_t most_streams = 16;
constexpr size_t most_threads = 4;

using Items = std::vector<std::vector<Span>>;

// The label stands beside the first item, which is the last to give way.
void add_section(Rows& rows, std::string_view label, size_t priority, const Items& items) {
  for (size_t i = 0; i < items.size(); ++i) {
    Row row{{{text("  {:<9}", i == 0 ? label : ""), Tone::faint}}, priority + 2 * i};
    row.spans.insert(row.spans.end(), items[i].begin(), items[i].end());
    rows.push_back(std::move(row));
  }
}

std::vector<Span> chart(const std::vector<Level>& levels, uint64_t now_ns, const Canvas& canvas) {
  const uint64_t length_ns = std::min(now_ns, history_ns);
  const size_t width = std::clamp<size_t>(canvas.width / 3, 4, 60);
  const std::vector<uint64_t> bars = highest_levels(levels, now_ns - length_ns, now_ns, width);
  return {{sparkline(bars, canvas), Tone::note},
          {text("  {}, up to {} in the last {}", size_text(levels.back().bytes), size_text(std::ranges::max(bars)),
                duration_text(length_ns))}};
}

void add_memory(Rows& rows, const ProcessReport& process, const Activity& activity, const Canvas& canvas) {
  size_t priority = 3;
  for (size_t i = 0; i < process.contexts.size(); ++i) {
    const ContextRecord& record = process.contexts[i].record;
    if (record.state == ContextState::destroyed && i + 1 < process.contexts.size()) continue;
    const std::string usage =
        text("{}: {} of {}, {}", device_text(process.contexts[i]), size_text(record.now.backing_bytes()),
             size_text(record.capacity_bytes), count_text(record.launches, "launch", "launches"));
    add_section(rows, "device", priority + 1, {{{usage}}});
    add_section(rows, "memory", priority + 1, {chart(activity.histories[i].backing, process.duration_ns, canvas)});
    if (record.followed_pools != 0)
      add_section(rows, "tensors", priority + 1, {chart(activity.histories[i].tensors, process.duration_ns, canvas)});
    priority += 2;
  }
}

Items stream_items(const ProcessReport& process) {
  const std::vector<BusyStream> busy = busy_streams(process);
  Items items;
  for (const BusyStream& each : std::span(busy).first(std::min(busy.size(), most_streams))) {
    const std::string device = process.contexts.size() > 1 ? text("GPU {}, ", each.context->record.device) : "";
    items.push_back({{device + stream_text(*each.stream), each.tone}});
  }
  if (busy.size() > most_streams) items.push_back({{text("and {} more", busy.size() - most_streams), Tone::faint}});
  if (busy.empty() && process.ending == Ending::running) items.push_back({{"all idle"}});
  return items;
}

Items thread_items(const ProcessReport& process) {
  if (process.ending == Ending::exited) return {};
  std::vector<CallReport> calls = process.threads;
  std::stable_partition(calls.begin(), calls.end(), [](const CallReport& call) { return call.is_inside; });
  calls.resize(std::min(calls.size(), most_threads));
  Items items;
  for (const CallReport& call : calls) items.push_back({{text("thread {}: {}", call.thread, call_text(call))}});
  return items;
}

}  // namespace

std::vector<BusyStream> busy_streams(const ProcessReport& process) {
  std::vector<BusyStream> busy;
  if (process.ending == Ending::exited) return busy;
  for (const ContextReport& context : process.contexts) {
    for (const StreamReport& stream : context.streams) {
      const StreamRecord& record = stream.record;
      const bool is_slow = record.state == StreamState::running && record.running_ns >= rules::least_hang_ns;
      if (record.state != StreamState::idle) busy.push_back({&stream, &context, is_slow ? Tone::warning : Tone::plain});
    }
  }
  const auto weight = [](const BusyStream& each) {
    return std::pair(each.stream->record.state == StreamState::running, each.stream->record.running_ns);
  };
  std::stable_sort(busy.begin(), busy.end(), [&](const auto& a, const auto& b) { return weight(a) > weight(b); });
  return busy;
}

Rows process_details(const Overview& overview, size_t index, const Canvas& canvas) {
  const ProcessReport& process = overview.report.processes[index];
  const Activity& activity = overview.activities[index];
  Rows rows{{{{process_text(overview.report, process), Tone::strong},
              {text(", {}: {}", ending_text(process), clipped(process.command, 200))}},
             2}};
  add_section(rows, "streams", 2, stream_items(process));
  add_section(rows, "host", 4, thread_items(process));
  add_memory(rows, process, activity, canvas);

  Items largest, growing;
  for (const LineUse& line : activity.largest)
    largest.push_back({{text("{:>12}  {}", size_text(line.bytes), line.place)}});
  for (const LineUse& line : activity.growing) {
    growing.push_back({{text("{:>12}  {}", "+" + size_text(line.growth_per_second) + "/s", line.place)},
                       {text("; {} so far", size_text(line.bytes)), Tone::faint}});
  }
  add_section(rows, "largest", 4, largest);
  add_section(rows, "growing", 4, growing);
  return rows;
}

}  // namespace cudawatch::top
