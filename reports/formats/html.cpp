// Gathers the page's data. reports/html/report.js draws it, and puts all of it into the page as text.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/kernel_name.h"
#include "core/text.h"
#include "reports/formats/folded_notes.h"
#include "reports/formats/formats.h"
#include "reports/formats/json_writer.h"
#include "reports/formats/numbering.h"
#include "reports/formats/tensor_holders.h"
#include "reports/formats/wording.h"
#include "reports/html/page.h"
#include "reports/sources.h"

namespace cudawatch {
namespace {

// These keep the page small and quick, however long the run or however many its processes.
constexpr size_t max_findings = 200;
constexpr size_t max_drawn_contexts = 8;
constexpr size_t max_frames = 64;
constexpr size_t max_rows = 2000;
constexpr size_t max_name_bytes = 300;
constexpr size_t max_busy_streams = 64;
constexpr size_t max_listed_threads = 8;

// To the microsecond, which keeps the numbers short.
double seconds(uint64_t ns) { return std::floor(static_cast<double>(ns) / 1e3) / 1e6; }

struct ContextPlace {
  size_t process;
  size_t context;
  bool operator<(const ContextPlace& other) const {
    return std::pair(process, context) < std::pair(other.process, other.context);
  }
};

class PageData : JsonWriter {
 public:
  PageData(const Report& report, const Rendering& rendering)
      : JsonWriter(/*lined_depth=*/0),
        report_(report),
        folded_(with_notes_folded(report.findings)),
        findings_(std::span(folded_).first(std::min(folded_.size(), max_findings))),
        sources_(rendering.source_root) {}

  std::string write() && {
    object({}, [&] {
      value("version", CUDAWATCH_VERSION);
      value("passed", report_.verdict.passed());
      value("verdict", verdict_text(report_));
      value("tally", tally_text(report_));
      value("started", report_.runs.empty() ? "" : time_text(report_.runs.front().started_unix_ns));
      values("remarks", remarks(report_));
      objects("findings", findings_, [&](const ReportFinding& item) { write_finding(item); });
      value("moreFindings", folded_.size() - findings_.size());
      objects("processes", report_.processes, [&](const ProcessReport& process) {
        value("name", process_text(report_, process));
        value("command", clipped(process.command, max_name_bytes));
        value("ending", ending_text(process));
        value("seconds", seconds(process.duration_ns));
      });
      write_contexts();
      values("strings", strings_.items());
    });
    return std::move(*this).finish();
  }

 private:
  size_t shared(const std::string& words) { return strings_[clipped(words, max_name_bytes)]; }

  void write_place(const std::string& label, const CallStack& stack, bool own = false) {
    if (stack.site() == nullptr) return;
    object({}, [&] {
      value("own", own);
      value("label", text("{} at {}", label, site_text(stack)));
      const auto frames = std::span(stack.frames()).first(std::min(stack.frames().size(), max_frames));
      value("moreFrames", stack.frames().size() - frames.size());
      objects("frames", frames, [&](const StackFrame& frame) {
        value("text", shared(place_text(*frame.place)));
        if (!frame.is_users()) value("library", shared(std::string(name_of(frame.library))));
      });
      // An inlined helper's own line says little without its caller's.
      array("excerpts", [&] {
        for (const Place* place : {stack.site(), stack.inlined_into()}) {
          if (place != nullptr) write_excerpt(*place);
        }
      });
    });
  }

  void write_excerpt(const Place& place) {
    const std::optional<Excerpt> excerpt = sources_.excerpt(place);
    if (!excerpt) return;
    object({}, [&] {
      const std::string& relative = sources_.relative_path(place.file);
      value("file", relative.empty() ? place.file : relative);
      value("line", place.line);
      value("first", excerpt->first_line);
      array("lines", [&] {
        for (const std::string& line : excerpt->lines) value({}, shared(line));
      });
    });
  }

  void write_finding(const ReportFinding& item) {
    const Finding& finding = item.finding;
    value("rule", name_of(finding.rule));
    value("severity", name_of(finding.severity));
    value("message", finding.message);
    value("hint", finding.hint);
    value("violation", item.violation);
    values("lines", explanation(report_, item));
    array("places", [&] {
      write_place(finding.stack_label, *item.stack, /*own=*/true);
      for (size_t i = 0; i < item.related.size(); ++i) write_place(finding.related[i].label, *item.related[i]);
    });
  }

  const ContextReport& context_at(ContextPlace place) const {
    return report_.processes[place.process].contexts[place.context];
  }

  // Contexts that findings describe come first, then the fullest.
  std::vector<ContextPlace> contexts_by_interest() const {
    std::map<ContextPlace, size_t> interest;
    for (const ReportFinding& item : findings_) {
      const Occurrence& shown = item.occurrences.front();
      interest[{shown.process, index_of(shown.context)}] += static_cast<size_t>(item.finding.severity);
    }
    std::vector<ContextPlace> places;
    for (size_t p = 0; p < report_.processes.size(); ++p) {
      for (size_t c = 0; c < report_.processes[p].contexts.size(); ++c) places.push_back({p, c});
    }
    const auto weight = [&](ContextPlace place) {
      return std::pair(interest[place], context_at(place).record.at_peak.live_bytes);
    };
    std::stable_sort(places.begin(), places.end(),
                     [&](ContextPlace a, ContextPlace b) { return weight(a) > weight(b); });
    return places;
  }

  void write_contexts() {
    std::vector<ContextPlace> places = contexts_by_interest();
    value("moreContexts", places.size() - std::min(places.size(), max_rows));
    places.resize(std::min(places.size(), max_rows));
    const size_t drawn = std::min(places.size(), max_drawn_contexts);
    objects("contexts", places, [&](const ContextPlace& place) {
      const ContextReport& context = context_at(place);
      const ContextRecord& record = context.record;
      value("process", place.process);
      value("number", place.context + 1);
      value("device", device_text(context));
      value("capacity", record.capacity_bytes);
      value("peak", record.at_peak.live_bytes);
      value("peakBacking", std::max(record.peak_backing_bytes, record.at_peak.backing_bytes()));
      value("live", record.now.live_bytes);
      value("allocations", record.allocations);
      value("launches", record.launches);
      if (&place >= places.data() + drawn) return;
      object("timeline", [&] { write_timeline(context); });
      array("marks", [&] { write_marks(place); });
      objects("blockMaps", context.block_maps, [&](const BlockMapReport& map) { write_block_map(map); });
      array("holders", [&] { write_holders(context); });
      write_launches(context, max_rows / drawn);
      if (!context.tensor_sites.items.empty()) object("tensors", [&] { write_tensors(context); });
      const ProcessReport& process = report_.processes[place.process];
      if (process.ending != Ending::exited) object("activity", [&] { write_activity(process, context); });
    });
  }

  void write_timeline(const ContextReport& context) {
    const auto column = [&](std::string_view key, const auto& value_of) {
      array(key, [&] {
        for (const Sample& sample : context.timeline) value({}, value_of(sample));
      });
    };
    column("seconds", [](const Sample& sample) { return seconds(sample.time_ns); });
    column("backing", [](const Sample& sample) { return sample.backing_bytes; });
    // Pools are stacked lowest, so that the line of their tensors runs through them.
    std::array<size_t, owner_slots> owners{};
    std::iota(owners.begin(), owners.end(), 0);
    std::stable_partition(owners.begin(), owners.end(),
                          [&](size_t owner) { return context.record.follows(static_cast<Library>(owner)); });
    array("owners", [&] {
      for (const size_t owner : owners) {
        const auto bytes = [&](const Sample& sample) { return sample.live_by_owner[owner]; };
        if (std::none_of(context.timeline.begin(), context.timeline.end(), bytes)) continue;
        object({}, [&] {
          value("name", name_of(static_cast<Library>(owner)));
          column("bytes", bytes);
        });
      }
    });
  }

  void write_marks(ContextPlace place) {
    for (const ReportFinding& item : findings_) {
      const auto here = std::find_if(item.occurrences.begin(), item.occurrences.end(), [&](const Occurrence& at) {
        const bool any_context = at.context == ContextId::none && item.finding.severity != Severity::note;
        return at.process == place.process && (any_context || index_of(at.context) == place.context);
      });
      if (here == item.occurrences.end()) continue;
      object({}, [&] {
        value("finding", &item - findings_.data());
        value("seconds", seconds(here->time_ns));
      });
    }
  }

  void write_block_map(const BlockMapReport& map) {
    value("moment", map.moment == Moment::peak ? "the peak" : "the failed allocation");
    array("cells", [&] {
      for (const auto& [cell, stack] : map.cells) {
        values({}, std::array<uint64_t, 4>{cell.bytes, cell.live_bytes, cell.blocks, shared(site_text(*stack))});
      }
    });
  }

  // Outermost first.
  std::vector<size_t> users_path(const CallStack& stack) {
    std::vector<size_t> path;
    for (const StackFrame& frame : stack.from_site()) {
      const bool shown = frame.is_users() && frame.place->function != "_start";
      if (shown && path.size() < max_frames) path.push_back(shared(place_text(*frame.place)));
    }
    std::reverse(path.begin(), path.end());
    return path;
  }

  void write_holder(const SiteReport& site, const std::vector<size_t>& path) {
    object({}, [&] {
      value("bytes", site.bytes_at_peak);
      value("owner", name_of(site.owner));
      values("path", path);
    });
  }

  // Each holder's path runs from the outermost of the user's frames to the library that it called.
  void write_holders(const ContextReport& context) {
    for (const SiteReport& site : context.sites.items) {
      if (site.bytes_at_peak == 0) continue;
      std::vector<size_t> path = users_path(*site.stack);
      if (path.empty()) {
        path.push_back(shared(std::string(name_of(site.owner))));
        if (site.stack->site() != nullptr) path.push_back(shared(site_text(*site.stack)));
      } else if (const std::string via = site.stack->via(); !via.empty()) {
        path.push_back(shared(via));
      }
      write_holder(site, path);
    }
  }

  // These paths go on to the model's layer and the op.
  void write_tensor_holders(const ContextReport& context) {
    for (const SiteReport& site : context.tensor_sites.items) {
      if (site.bytes_at_peak == 0) continue;
      const TensorHolder holder = holder_of(site);
      std::vector<size_t> path = users_path(*site.stack);
      if (path.empty()) path.push_back(shared(holder.line));
      if (!holder.layer.empty()) path.push_back(shared(holder.layer));
      if (!holder.op.empty()) path.push_back(shared(holder.op));
      write_holder(site, path);
    }
  }

  void write_tensors(const ContextReport& context) {
    value("name", pool_items(context));
    value("peak", context.record.peak_tensor_bytes);
    array("seconds", [&] {
      for (const Sample& sample : context.tensor_timeline) value({}, seconds(sample.time_ns));
    });
    array("bytes", [&] {
      for (const Sample& sample : context.tensor_timeline) value({}, live_bytes_of(sample));
    });
    array("holders", [&] { write_tensor_holders(context); });
    objects("rows", tensor_holders(context), [&](const TensorHolder& holder) {
      value("line", shared(holder.line));
      value("op", shared(holder.op));
      value("layer", shared(holder.layer));
      value("atPeak", holder.bytes_at_peak);
      value("live", holder.live_bytes);
      value("count", holder.count);
    });
    value("moreSites", context.tensor_sites.left_out());
  }

  void write_activity(const ProcessReport& process, const ContextReport& context) {
    value("isRunning", process.ending == Ending::running);
    size_t busy = 0;
    array("lines", [&] {
      for (const StreamReport& stream : context.streams) {
        if (stream.record.state != StreamState::idle && busy++ < max_busy_streams) value({}, stream_text(stream));
      }
      if (busy > max_busy_streams) value({}, count_text(busy - max_busy_streams, "more busy stream"));
      if (busy < context.streams.size()) value({}, count_text(context.streams.size() - busy, "idle stream"));
      for (const CallReport& call :
           std::span(process.threads).first(std::min(process.threads.size(), max_listed_threads))) {
        value({}, text("thread {}: {}", call.thread, call_text(call)));
      }
    });
  }

  void write_launches(const ContextReport& context, size_t room) {
    size_t rows = 0;
    uint64_t left_out = 0;
    array("launchRows", [&] {
      for (const KernelReport& kernel : context.kernels.items) {
        left_out += kernel.configurations.left_out();
        for (const ConfigurationReport& configuration : kernel.configurations.items) {
          if (++rows <= room) object({}, [&] { write_launch_row(kernel, configuration); });
        }
      }
    });
    value("moreKernels", context.kernels.left_out());
    value("moreConfigurations", left_out + rows - std::min(rows, room));
  }

  void write_launch_row(const KernelReport& kernel, const ConfigurationReport& configuration) {
    value("kernel", shared(short_name(kernel.name)));
    value("fullName", shared(kernel.name));
    value("shape", shared(shape_text(configuration.record.shape)));
    value("site", shared(site_text(*configuration.stack)));
    value("launches", configuration.record.launches);
    value("refused", configuration.record.refused);
    value("limitName", configuration.nearest.name);
    value("value", configuration.nearest.value);
    value("limit", configuration.nearest.limit);
  }

  const Report& report_;
  std::vector<ReportFinding> folded_;
  std::span<const ReportFinding> findings_;
  Sources sources_;
  Numbering<std::string> strings_;
};

}  // namespace

std::string render_html(const Report& report, const Rendering& rendering) {
  return page_with(PageData(report, rendering).write());
}

}  // namespace cudawatch
