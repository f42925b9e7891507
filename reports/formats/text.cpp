#include "core/text.h"

#include <algorithm>

#include "core/kernel_name.h"
#include "reports/formats/folded_notes.h"
#include "reports/formats/formats.h"
#include "reports/formats/printer.h"
#include "reports/formats/wording.h"

namespace cudawatch {
namespace {

constexpr size_t max_printed_findings = 100;
constexpr size_t max_processes = 8;
constexpr size_t max_contexts = 8;
constexpr size_t max_threads = 4;
constexpr size_t max_streams = 8;
constexpr size_t max_kernels = 5;
constexpr size_t max_configurations = 2;

std::string usage_text(const Usage& usage) {
  std::string line = text("{} live", size_text(usage.live_bytes));
  std::vector<std::string> waste;
  if (usage.rounding_bytes > 0) waste.push_back(size_text(usage.rounding_bytes) + " rounding");
  if (usage.part_empty_bytes > 0) waste.push_back(size_text(usage.part_empty_bytes) + " in part-empty blocks");
  if (usage.idle_pool_bytes > 0) waste.push_back(size_text(usage.idle_pool_bytes) + " idle in pools");
  line += text(", {} backing", size_text(usage.backing_bytes()));
  return waste.empty() ? line : text("{} ({})", line, join(waste, ", "));
}

// The first `count`, in their order, once those that `weight` puts highest are chosen.
template <class Item, class Weight>
std::vector<const Item*> chosen(const std::vector<Item>& items, size_t count, const Weight& weight) {
  std::vector<const Item*> kept;
  kept.reserve(items.size());
  for (const Item& item : items) kept.push_back(&item);
  std::stable_sort(kept.begin(), kept.end(), [&](const Item* a, const Item* b) { return weight(*a) > weight(*b); });
  kept.resize(std::min(count, kept.size()));
  std::sort(kept.begin(), kept.end());
  return kept;
}

uint64_t peak_of(const ContextReport& context) { return context.record.at_peak.live_bytes; }

uint64_t highest_peak(const ProcessReport& process) {
  uint64_t peak = 0;
  for (const ContextReport& context : process.contexts) peak = std::max(peak, peak_of(context));
  return peak;
}

class TextWriter : Printer {
 public:
  using Printer::Printer;

  std::string write() && {
    line(text("cudawatch report: {}", tally_text(report_)), Style::bold);
    const std::vector<ReportFinding> findings = with_notes_folded(report_.findings);
    for (size_t i = 0; i < std::min(findings.size(), max_printed_findings); ++i) write_finding(findings[i]);
    more("\n", findings.size(), max_printed_findings, "finding", "findings");
    for (const ProcessReport* process : chosen(report_.processes, max_processes, highest_peak)) write_process(*process);
    more("\n", report_.processes.size(), max_processes, "process", "processes");
    line({});
    for (const std::string& remark : remarks(report_)) line(remark);
    line("cudawatch: " + verdict_text(report_), report_.verdict.passed() ? Style::bold : Style::error);
    return std::move(*this).finish();
  }

 private:
  void write_process(const ProcessReport& process) {
    line({});
    line(text("{}: {}", process_text(report_, process), clipped(process.command, 200)), Style::bold);
    line(text("  {}; run {}", ending_text(process), process.info.run_id));
    for (const ContextReport* context : chosen(process.contexts, max_contexts, peak_of))
      write_context(process, *context);
    more("  ", process.contexts.size(), max_contexts, "context", "contexts");
    if (process.ending == Ending::exited) return;
    for (const CallReport& call : std::span(process.threads).first(std::min(process.threads.size(), max_threads))) {
      line(text("  thread {}: {}", call.thread, call_text(call)));
    }
  }

  void write_context(const ProcessReport& process, const ContextReport& context) {
    constexpr std::array states{"", ", destroyed", ", killed by a fault"};
    const ContextRecord& record = context.record;
    line(text("  context {} on {}, {}{}", &context - process.contexts.data() + 1, device_text(context),
              size_text(record.capacity_bytes), name_in(states, record.state, "")));

    std::string calls = text("{}, {}", count_text(record.allocations, "allocation"), count_text(record.frees, "free"));
    if (record.failed_allocations > 0) calls += text(", {} failed", record.failed_allocations);
    if (record.peak_pinned_bytes > 0) calls += text("; {} pinned at most", size_text(record.peak_pinned_bytes));
    line("    memory      " + calls);
    if (record.allocations > 0) line("    at peak     " + usage_text(record.at_peak));
    if (record.peak_backing_bytes > record.at_peak.backing_bytes()) {
      line(text("                backing reached {} at another time", size_text(record.peak_backing_bytes)));
    }
    if (record.failed_allocations > 0) line("    at failure  " + usage_text(record.at_failure));
    constexpr std::array ends{"now", "at exit", "at the end"};
    const std::string_view end = ends.at(static_cast<size_t>(process.ending));
    if (record.allocations > 0) line(text("    {:<12}{}", end, usage_text(record.now)));
    if (!context.tensor_sites.items.empty()) {
      const SiteReport& largest = *std::ranges::max_element(context.tensor_sites.items, {}, &SiteReport::bytes_at_peak);
      line(text("    in pools    {}, {} at most, of which {} from {}",
                count_text(record.tensors, item_of(largest.owner)), size_text(record.peak_tensor_bytes),
                size_text(largest.bytes_at_peak), site_text(*largest.stack)));
    }

    std::string launches = count_text(record.launches, "launch", "launches");
    if (context.kernels.total > 0) launches += " of " + count_text(context.kernels.total, "kernel");
    if (record.refused_launches > 0) launches += text(", {} refused", record.refused_launches);
    if (record.graph_launches > 0) launches += ", " + count_text(record.graph_launches, "graph replay");
    line("    kernels     " + launches);
    const std::vector<KernelReport>& kernels = context.kernels.items;
    for (size_t i = 0; i < std::min(kernels.size(), max_kernels); ++i) write_kernel(kernels[i]);
    more("      ", context.kernels.total, max_kernels, "kernel", "kernels");
    size_t busy = 0;
    for (const StreamReport& stream : context.streams) {
      const bool is_known = stream.record.state == StreamState::running || stream.record.state == StreamState::queued;
      if (is_known && process.ending != Ending::exited && busy++ < max_streams) line("    " + stream_text(stream));
    }
    more("    ", busy, max_streams, "busy stream", "busy streams");
  }

  void write_kernel(const KernelReport& kernel) {
    std::vector<std::string> shapes;
    for (const ConfigurationReport& configuration : kernel.configurations.items) {
      if (shapes.size() == max_configurations) break;
      shapes.push_back(shape_text(configuration.record.shape) + (configuration.record.refused > 0 ? " (refused)" : ""));
    }
    const uint64_t others = kernel.configurations.total - shapes.size();
    if (others > 0) shapes.push_back(text("and {} more", others));
    line(text("    {:>10}  {} {}", kernel.record.launches, clipped(short_name(kernel.name), 80), join(shapes, " ")));
  }
};

}  // namespace

std::string render_text(const Report& report, const Rendering& rendering) {
  return TextWriter(report, rendering.colour).write();
}

}  // namespace cudawatch
