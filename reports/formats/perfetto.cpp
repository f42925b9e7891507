// The Trace Event Format, which Perfetto and Chrome's tools open.
#include <algorithm>

#include "core/text.h"
#include "reports/formats/formats.h"
#include "reports/formats/json_writer.h"
#include "reports/formats/tensor_holders.h"
#include "reports/formats/wording.h"

namespace cudawatch {
namespace {

constexpr size_t max_peak_holders = 20;

class Trace : JsonWriter {
 public:
  explicit Trace(const Report& report) : JsonWriter(/*lined_depth=*/2), report_(report) {}

  std::string write() && {
    object({}, [&] {
      value("displayTimeUnit", "ms");
      array("traceEvents", [&] {
        for (size_t process = 0; process < report_.processes.size(); ++process) write_process(process);
        for (const ReportFinding& item : report_.findings) write_finding(item);
      });
    });
    return std::move(*this).finish();
  }

 private:
  // Processes are numbered in order, since pids repeat between hosts.
  template <class Fields>
  void event(std::string_view phase, std::string_view name, size_t process, uint64_t time_ns, const Fields& fields) {
    const uint64_t start = report_.processes[process].info.started_unix_ns - report_.runs.front().started_unix_ns;
    object({}, [&] {
      value("ph", phase);
      value("name", name);
      value("cat", "cudawatch");
      value("pid", process + 1);
      value("tid", process + 1);
      value("ts", static_cast<double>(start + time_ns) / 1e3);
      fields();
    });
  }

  void counter(std::string_view name, size_t process, uint64_t time_ns, uint64_t bytes) {
    event("C", name, process, time_ns, [&] { object("args", [&] { value("bytes", bytes); }); });
  }

  void write_process(size_t index) {
    const ProcessReport& process = report_.processes[index];
    const std::string name = text("{}: {}", process_text(report_, process), clipped(process.command, 200));
    event("M", "process_name", index, 0, [&] { object("args", [&] { value("name", name); }); });
    event("M", "thread_name", index, 0, [&] { object("args", [&] { value("name", "findings"); }); });
    event("X", ending_text(process), index, 0, [&] { value("dur", static_cast<double>(process.duration_ns) / 1e3); });
    for (size_t i = 0; i < process.contexts.size(); ++i) {
      const ContextReport& context = process.contexts[i];
      const std::string prefix = text("context {} on GPU {}:", i + 1, context.record.device);
      counter(prefix + " capacity", index, context.record.created_ns, context.record.capacity_bytes);
      write_series(prefix + " backing", index, context.timeline,
                   [](const Sample& sample) { return sample.backing_bytes; });
      for (size_t owner = 0; owner < owner_slots; ++owner) {
        const auto library = static_cast<Library>(owner);
        const auto bytes = [&](const Sample& sample) { return sample.live_by_owner[owner]; };
        const std::string track = text("{} live in {}", prefix, name_of(library));
        write_series(track, index, context.timeline, bytes);
        // Tracks are sorted by name, so this one comes under its pool's.
        write_series(text("{}'s {}s", track, item_of(library)), index, context.tensor_timeline, bytes);
      }
      write_tensor_peak(prefix, index, context);
    }
  }

  void write_tensor_peak(const std::string& prefix, size_t process, const ContextReport& context) {
    if (context.tensor_timeline.empty() || context.tensor_sites.items.empty()) return;
    const Sample& peak = *std::ranges::max_element(context.tensor_timeline, {}, live_bytes_of);
    std::vector<std::string> lines;
    for (const TensorHolder& holder : tensor_holders(context)) {
      if (holder.bytes_at_peak == 0 || lines.size() == max_peak_holders) break;
      const std::string site = site_text(*holder.stack);
      lines.push_back(text("{} from {}", size_text(holder.bytes_at_peak), site.empty() ? holder.line : site));
    }
    event("I", text("{} peak of {}", prefix, pool_items(context)), process, peak.time_ns, [&] {
      value("s", "t");
      object("args", [&] {
        value("bytes", context.record.peak_tensor_bytes);
        values("holders", lines);
      });
    });
  }

  // Changes only, so a library that never held memory gets no track.
  template <class Bytes>
  void write_series(const std::string& name, size_t process, std::span<const Sample> samples, const Bytes& bytes_of) {
    uint64_t previous = 0;
    for (const Sample& sample : samples) {
      const uint64_t bytes = bytes_of(sample);
      if (std::exchange(previous, bytes) != bytes) counter(name, process, sample.time_ns, bytes);
    }
  }

  void write_finding(const ReportFinding& item) {
    const std::string words = description(report_, item);
    for (const Occurrence& occurrence : item.occurrences) {
      event("I", tag_text(item.finding), occurrence.process, occurrence.time_ns, [&] {
        value("s", "t");
        object("args", [&] {
          value("finding", words);
          value("count", occurrence.count);
          if (!occurrence.scope.empty()) value("scope", occurrence.scope);
        });
      });
    }
  }

  const Report& report_;
};

}  // namespace

std::string render_perfetto(const Report& report, const Rendering& /*rendering*/) { return Trace(report).write(); }

}  // namespace cudawatch
