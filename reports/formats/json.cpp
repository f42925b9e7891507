// docs/report.schema.json describes this format. Fields may be added; any other change needs a new schema number.
#include "reports/formats/formats.h"
#include "reports/formats/json_writer.h"
#include "reports/formats/numbering.h"
#include "reports/formats/wording.h"
#include "reports/gate/baseline.h"

namespace cudawatch {
namespace {

constexpr std::array ending_names{"running", "exited", "killed"};
constexpr std::array state_names{"live", "destroyed", "faulted"};

class JsonReport : JsonWriter {
 public:
  explicit JsonReport(const Report& report) : JsonWriter(/*lined_depth=*/5), report_(report) {}

  std::string write() && {
    object({}, [&] {
      value("schema", report_schema);
      value("version", CUDAWATCH_VERSION);
      object("gate", [&] { write_verdict(report_.verdict); });
      objects("findings", report_.findings, [&](const ReportFinding& item) { write_finding(item); });
      objects("suppressed", report_.suppressed, [&](const ReportFinding& item) { write_finding(item); });
      objects("runs", report_.runs, [&](const RunReport& run) {
        value("id", run.id);
        value("started", time_text(run.started_unix_ns));
        value("processes", run.processes);
      });
      values("unreadable", report_.unreadable);
      values("symbol_problems", report_.symbol_problems);
      objects("processes", report_.processes, [&](const ProcessReport& process) { write_process(process); });
      write_shared_stacks();
    });
    return std::move(*this).finish();
  }

 private:
  void write_verdict(const Verdict& verdict) {
    value("passed", verdict.passed());
    value("violations", verdict.violations);
    values("obstacles", verdict.obstacles);
    objects("suppressions", verdict.suppressions, [&](const SuppressionUse& use) {
      value("text", use.text);
      value("line", use.line);
      value("findings", use.findings);
    });
    if (verdict.baseline_file.empty()) return;
    value("baseline", verdict.baseline_file);
    value("fixed", verdict.fixed);
  }

  void write_frame(const StackFrame& frame) {
    const Place& place = *frame.place;
    value("function", place.function);
    value("file", place.file);
    value("line", place.line);
    value("module", place.module);
    if (!place.module.empty()) value("offset", text("{:#x}", place.address));
    if (place.language) value("language", name_in(language_names, *place.language));
    if (!frame.is_users()) value("library", name_of(frame.library));
    if (place.inlined) value("inlined", true);
  }

  void write_stack(const CallStack& stack) {
    value("site", site_text(stack));
    objects("stack", stack.frames(), [&](const StackFrame& frame) { write_frame(frame); });
  }

  // Sites and kernels run to thousands, and share most of their frames.
  void write_stack_id(const StackRef& stack) {
    value("site", site_text(*stack));
    value("stack_id", stacks_[stack.get()]);
  }

  void write_shared_stacks() {
    Numbering<const Place*> numbers;
    std::vector<const StackFrame*> frames;
    array("stacks", [&] {
      for (const CallStack* stack : stacks_.items()) {
        Json ids = Json::array();
        for (const StackFrame& frame : stack->frames()) {
          ids.push_back(numbers[frame.place.get()]);
          if (numbers.items().size() > frames.size()) frames.push_back(&frame);
        }
        value({}, ids);
      }
    });
    objects("frames", frames, [&](const StackFrame* frame) { write_frame(*frame); });
  }

  void write_identity(const ProcessInfo& info) {
    value("pid", info.pid);
    value("host", info.host);
    if (info.rank) value("rank", *info.rank);
  }

  void write_rerun(const RerunResult& rerun) {
    constexpr std::array outcomes{"settled", "no-further", "not-repeated", "different", "failed", "declined"};
    value("check", name_of(rerun.check));
    value("outcome", name_in(outcomes, rerun.outcome));
    if (!rerun.run_id.empty()) value("run", rerun.run_id);
    value("message", rerun.sentence);
  }

  void write_finding(const ReportFinding& item) {
    const Finding& finding = item.finding;
    value("rule", name_of(finding.rule));
    value("severity", name_of(finding.severity));
    value("message", finding.message);
    value("hint", finding.hint);
    values("notes", finding.notes);
    value("count", finding.count);
    value("later_errors", finding.later_errors);
    value("pid", report_.processes[item.occurrences.front().process].info.pid);
    value("kernel", finding.kernel.empty() ? finding.first_suspect : finding.kernel);
    value("certain", finding.certain);
    value("scope", finding.scope);
    value("topic", finding.topic);
    value("fingerprint", item.fingerprint);
    value("violation", item.violation);
    value("known", item.known);
    if (!item.suppressed_by.empty()) value("suppressed_by", item.suppressed_by);
    if (!item.reruns.empty()) objects("reruns", item.reruns, [&](const RerunResult& rerun) { write_rerun(rerun); });
    value("details", finding.details);
    value("stack_label", finding.stack_label);
    write_stack(*item.stack);
    objects("related", finding.related, [&](const RelatedStack& related) {
      value("label", related.label);
      write_stack(*item.related[&related - finding.related.data()]);
    });
    objects("occurrences", item.occurrences, [&](const Occurrence& occurrence) {
      value("process", occurrence.process);
      write_identity(report_.processes[occurrence.process].info);
      if (occurrence.context != ContextId::none) value("context", index_of(occurrence.context));
      value("time_ns", occurrence.time_ns);
      value("count", occurrence.count);
      if (!occurrence.scope.empty()) value("scope", occurrence.scope);
    });
  }

  void write_process(const ProcessReport& process) {
    write_identity(process.info);
    value("parent_pid", process.info.parent_pid);
    value("command", process.command);
    value("directory", process.info.directory);
    value("run", process.info.run_id);
    value("journal", process.journal);
    value("started", time_text(process.info.started_unix_ns));
    value("duration_ns", process.duration_ns);
    value("ending", ending_names.at(static_cast<size_t>(process.ending)));
    if (process.ending == Ending::exited) value("exit_status", process.exit_status);
    value("wrappers", process.saw_wrappers);
    value("cupti", process.saw_cupti);
    value("incomplete", process.incomplete);
    objects("contexts", process.contexts, [&](const ContextReport& context) { write_context(context); });
    objects("threads", process.threads, [&](const CallReport& call) {
      value("id", call.thread);
      value("api", call.api);
      value("inside", call.is_inside);
      value("time_ns", call.from_ns);
      write_stack_id(call.stack);
    });
  }

  void write_usage(std::string_view key, const Usage& usage, uint64_t time_ns) {
    object(key, [&] {
      if (time_ns != 0) value("time_ns", time_ns);
      value("live_bytes", usage.live_bytes);
      value("backing_bytes", usage.backing_bytes());
      value("rounding_bytes", usage.rounding_bytes);
      value("part_empty_bytes", usage.part_empty_bytes);
      value("idle_pool_bytes", usage.idle_pool_bytes);
    });
  }

  void write_context(const ContextReport& context) {
    const ContextRecord& record = context.record;
    value("device", record.device);
    value("device_name", context.device_name);
    value("state", name_in(state_names, record.state));
    value("primary", record.primary != 0);
    value("merged_contexts", record.merged);
    value("capacity_bytes", record.capacity_bytes);
    value("allocations", record.allocations);
    value("frees", record.frees);
    value("failed_allocations", record.failed_allocations);
    value("launches", record.launches);
    value("refused_launches", record.refused_launches);
    value("graph_launches", record.graph_launches);
    value("live_bytes", record.now.live_bytes);
    value("peak_bytes", record.at_peak.live_bytes);
    value("backing_bytes", record.now.backing_bytes());
    value("peak_backing_bytes", record.peak_backing_bytes);
    value("pinned_bytes", record.pinned_bytes);
    value("peak_pinned_bytes", record.peak_pinned_bytes);
    write_usage("at_peak", record.at_peak, record.peak_ns);
    if (record.failed_allocations > 0) write_usage("at_failure", record.at_failure, record.failure_ns);
    write_usage("at_end", record.now, 0);
    objects("kernels", context.kernels.items, [&](const KernelReport& kernel) { write_kernel(kernel); });
    value("kernels_left_out", context.kernels.left_out());
    objects("sites", context.sites.items, [&](const SiteReport& site) { write_site(site); });
    value("sites_left_out", context.sites.left_out());
    objects("live_allocations", context.allocations.items, [&](const AllocationReport& allocation) {
      value("bytes", allocation.record.bytes);
      value("address", text("{:#x}", allocation.record.address));
      value("time_ns", allocation.record.time_ns);
      value("kind", name_of(allocation.kind));
      write_stack_id(allocation.stack);
    });
    value("live_allocations_left_out", context.allocations.left_out());
    objects("streams", context.streams, [&](const StreamReport& stream) { write_stream(stream); });
    if (record.followed_pools == 0) return;
    object("tensors", [&] {
      value("count", record.tensors);
      value("live_bytes", record.tensor_bytes);
      value("peak_bytes", record.peak_tensor_bytes);
      objects("sites", context.tensor_sites.items, [&](const SiteReport& site) { write_site(site); });
      value("sites_left_out", context.tensor_sites.left_out());
    });
  }

  void write_stream(const StreamReport& stream) {
    value("number", stream.record.number);
    value("default", stream.record.is_default != 0);
    value("state", name_of(stream.record.state));
    if (stream.record.state == StreamState::idle) return;
    value("work", stream.work);
    value("running_ns", stream.record.running_ns);
    value("unfinished", stream.record.unfinished);
    write_stack_id(stream.stack);
  }

  void write_site(const SiteReport& site) {
    value("kind", name_of(site.record.kind));
    value("library", name_of(site.owner));
    value("count", site.record.total_count);
    value("bytes", site.record.total_bytes);
    value("live_count", site.record.live_count);
    value("live_bytes", site.record.live_bytes);
    value("bytes_at_peak", site.bytes_at_peak);
    write_stack_id(site.stack);
  }

  void write_kernel(const KernelReport& kernel) {
    value("name", kernel.name);
    value("symbol", kernel.symbol);
    value("launches", kernel.record.launches);
    value("refused", kernel.record.refused);
    value("registers", kernel.record.limits.registers);
    value("static_shared_bytes", kernel.record.limits.static_shared);
    objects("configurations", kernel.configurations.items, [&](const ConfigurationReport& configuration) {
      const LaunchShape& shape = configuration.record.shape;
      const auto write_dim3 = [&](std::string_view key, Dim3 size) { values(key, std::array{size.x, size.y, size.z}); };
      write_dim3("grid", shape.grid);
      write_dim3("block", shape.block);
      if (shape.cluster != Dim3{}) write_dim3("cluster", shape.cluster);
      value("shared_bytes", shape.shared_bytes);
      value("style", name_of(shape.style));
      value("launches", configuration.record.launches);
      value("refused", configuration.record.refused);
      object("nearest_limit", [&] {
        value("name", configuration.nearest.name);
        value("value", configuration.nearest.value);
        value("limit", configuration.nearest.limit);
      });
      write_stack_id(configuration.stack);
    });
    value("configurations_left_out", kernel.configurations.left_out());
  }

  const Report& report_;
  Numbering<const CallStack*> stacks_;
};

}  // namespace

std::string render_json(const Report& report, const Rendering& /*rendering*/) { return JsonReport(report).write(); }

}  // namespace cudawatch
