#include "reports/formats/wording.h"

#include <algorithm>
#include <ctime>
#include <map>
#include <set>

#include "core/kernel_name.h"
#include "core/text.h"
#include "reports/model_frames.h"

namespace cudawatch {
namespace {

constexpr size_t max_listed = 8;
constexpr size_t max_user_frames = 6;
// In a stripped program, a dozen frames of a static runtime look like the user's.
constexpr size_t max_unnamed_frames = 24;

std::string listed(std::vector<std::string> items, std::string_view separator) {
  if (items.size() > max_listed) {
    const size_t more = items.size() - max_listed;
    items.resize(max_listed);
    items.push_back(text("and {} more", more));
  }
  return join(items, separator);
}

// "ranks 0-7 on node1; pid 12 on node2".
std::string members_text(const Report& report, const std::set<size_t>& processes) {
  std::map<std::pair<std::string, std::string_view>, std::set<int64_t>> groups;
  for (size_t index : processes) {
    const ProcessInfo& info = report.processes[index].info;
    groups[{info.host, info.rank ? "rank" : "pid"}].insert(info.rank.value_or(info.pid));
  }
  std::vector<std::string> parts;
  parts.reserve(groups.size());
  for (const auto& [key, numbers] : groups) {
    parts.push_back(text("{}{} {} on {}", key.second, numbers.size() > 1 ? "s" : "", ranges_text(numbers), key.first));
  }
  return listed(parts, "; ");
}

void add_spread(const Report& report, const ReportFinding& item, std::vector<std::string>& lines) {
  std::set<size_t> processes;
  for (const Occurrence& occurrence : item.occurrences) processes.insert(occurrence.process);
  const ProcessReport& shown = report.processes[item.occurrences.front().process];
  const uint64_t count = item.finding.count;
  if (processes.size() > 1) {
    lines.push_back(
        text("seen {} times in {} processes: {}", count, processes.size(), members_text(report, processes)));
    lines.push_back(text("the figures are those of {}", process_text(report, shown)));
    return;
  }
  if (count > 1) lines.push_back(text("seen {} times", count));
  if (report.processes.size() > 1) {
    lines.push_back(text("in {}: {}", process_text(report, shown), clipped(shown.command, 100)));
  }
}

std::string folded_text(std::span<const StackFrame> frames) {
  std::vector<std::string> owners;
  for (const StackFrame& frame : frames) {
    const bool by_module = frame.library == Library::other && !frame.place->module.empty();
    std::string owner(by_module ? base_name(frame.place->module) : name_of(frame.library));
    if (std::find(owners.begin(), owners.end(), owner) == owners.end()) owners.push_back(std::move(owner));
  }
  return text("... {} in {}", count_text(frames.size(), "frame"), listed(owners, ", "));
}

std::vector<std::string> modules_without_lines(std::span<const ReportFinding> findings) {
  std::set<std::string> modules;
  for (const ReportFinding& item : findings) {
    const Place* site = item.stack->site();
    if (site == nullptr || site->library != Library::program || site->line != 0 || site->module.empty()) continue;
    modules.emplace(base_name(site->module));
  }
  return {modules.begin(), modules.end()};
}

std::string offset_text(const Place& place) {
  return place.module.empty() ? "generated code" : text("{}+{:#x}", base_name(place.module), place.address);
}

std::string frame_text(const Place& place) {
  if (place.line == 0) return place_text(place);
  return text("{} at {}:{}", place.function.empty() ? "?" : short_name(place.function), place.file, place.line);
}

}  // namespace

std::string ranges_text(const std::set<int64_t>& numbers) {
  std::vector<std::string> ranges;
  for (auto next = numbers.begin(); next != numbers.end();) {
    const int64_t first = *next;
    int64_t last = first;
    while (++next != numbers.end() && *next == last + 1) ++last;
    ranges.push_back(first == last ? text("{}", first) : text("{}-{}", first, last));
  }
  return listed(ranges, ", ");
}

std::string place_text(const Place& place) {
  const std::string function = short_name(place.function);
  if (place.line != 0) {
    const std::string line = text("{}:{}", base_name(place.file), place.line);
    return function.empty() ? line : text("{} in {}", line, function);
  }
  if (function.empty()) return offset_text(place);
  return place.language ? function : text("{} ({})", function, offset_text(place));
}

std::string site_text(const CallStack& stack) {
  if (stack.site() == nullptr) return {};
  if (const std::string step = backward_step(*stack.site()); !step.empty()) return step + " in PyTorch's backward pass";
  std::string site = place_text(*stack.site());
  if (const Place* caller = stack.inlined_into()) site += ", called from " + place_text(*caller);
  if (const std::string op = op_of(stack); !op.empty()) {
    site += ", by " + op;
  } else if (const std::string via = stack.via(); !via.empty()) {
    site += ", via " + via;
  }
  if (const Place* layer = layer_of(stack)) site += text(" ({})", place_text(*layer));
  return site;
}

std::string stream_text(const StreamReport& stream) {
  const StreamRecord& record = stream.record;
  const std::string name = record.is_default != 0 ? "default stream" : text("stream {}", record.number);
  const std::string work = text("{}, launched at {}", stream.work, site_text(*stream.stack));
  const std::string more = record.unfinished > 1 ? text("; {} more queued", record.unfinished - 1) : "";
  switch (record.state) {
    case StreamState::idle:
      return name + ": idle";
    case StreamState::running:
      return text("{}: {} in {}{}", name, duration_text(record.running_ns), work, more);
    case StreamState::queued:
      return text("{}: waits for another stream before {}{}", name, work, more);
    default:
      return text("{}: no progress marks since {}", name, work);
  }
}

std::string call_text(const CallReport& call) {
  const std::string length = duration_text(call.to_ns - std::min(call.to_ns, call.from_ns));
  const std::string what = text("{} at {}", call.api, site_text(*call.stack));
  return call.is_inside ? text("{} in {}", length, what) : text("{} since {}", length, what);
}

std::string tag_text(const Finding& finding) {
  return text("{}[{}]", name_of(finding.severity), name_of(finding.rule));
}

std::vector<std::string> explanation(const Report& report, const ReportFinding& item) {
  const Finding& finding = item.finding;
  std::vector<std::string> lines;
  const auto add_place = [&](const std::string& label, const CallStack& stack) {
    if (stack.site() != nullptr) lines.push_back(text("{}{}at {}", label, label.empty() ? "" : " ", site_text(stack)));
  };
  add_place(finding.stack_label, *item.stack);
  // A launch's label holds its configuration, which is worth reading without a place.
  if (lines.empty() && finding.label_has_shape) lines.push_back(finding.stack_label);
  if (!finding.scope.empty()) lines.push_back("scope: " + finding.scope);
  for (size_t i = 0; i < item.related.size(); ++i) {
    add_place(finding.related[i].label, *item.related[i]);
    if (item.related[i]->site() == nullptr) lines.push_back(finding.related[i].label + " at an unknown place");
  }
  lines.insert(lines.end(), finding.notes.begin(), finding.notes.end());
  if (finding.later_errors > 0) {
    lines.push_back(text("{} failed because of this", count_text(finding.later_errors, "later call")));
  }
  add_spread(report, item, lines);
  for (const RerunResult& rerun : item.reruns) lines.push_back(rerun.sentence);
  if (item.known) lines.emplace_back("known: the baseline has it");
  return lines;
}

std::string description(const Report& report, const ReportFinding& item) {
  std::vector<std::string> lines = explanation(report, item);
  lines.insert(lines.begin(), item.finding.message);
  if (!item.finding.hint.empty()) lines.push_back("hint: " + item.finding.hint);
  return join(lines, "\n");
}

std::vector<StackLine> folded_stack(const CallStack& stack) {
  const auto is_users = [](const StackFrame& frame) { return frame.is_users(); };
  std::span<const StackFrame> frames = stack.frames();
  // What runs before main says nothing.
  const auto is_start_up = [](const StackFrame& frame) {
    return frame.library == Library::system || frame.place->function == "_start";
  };
  while (frames.size() > 1 && is_start_up(frames.back())) frames = frames.first(frames.size() - 1);
  const bool has_users = std::any_of(frames.begin(), frames.end(), is_users);
  // Nor does the way from a call to the driver, which every stack has.
  while (frames.size() > 1 && frames.front().library == Library::cuda) frames = frames.subspan(1);

  const size_t most = has_users && stack.site()->function.empty() ? max_unnamed_frames : max_user_frames;
  std::vector<StackLine> lines;
  const auto site = std::find_if(frames.begin(), frames.end(),
                                 [&](const StackFrame& frame) { return frame.place.get() == stack.site(); });
  if (!has_users && site != frames.begin() && site != frames.end()) {
    lines.push_back({folded_text({frames.begin(), site})});
    frames = {site, frames.end()};
  }
  for (size_t shown = 0; !frames.empty();) {
    if (shown == most) {
      lines.push_back({text("... {}", count_text(frames.size(), "outer frame"))});
      break;
    }
    const size_t others = has_users ? std::find_if(frames.begin(), frames.end(), is_users) - frames.begin() : 0;
    if (others == 0) {
      lines.push_back({frame_text(*frames[0].place), has_users});
      ++shown;
    } else if (others < frames.size()) {
      lines.push_back({folded_text(frames.first(others))});
    }
    frames = frames.subspan(std::max<size_t>(others, 1));
  }
  return lines;
}

std::string tally_text(const Report& report) {
  std::vector<std::string> parts;
  for (Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    const auto count = std::count_if(report.findings.begin(), report.findings.end(),
                                     [&](const ReportFinding& item) { return item.finding.severity == severity; });
    if (count > 0) parts.push_back(count_text(count, name_of(severity)));
  }
  return parts.empty() ? "no findings" : join(parts, ", ");
}

std::string verdict_text(const Report& report) {
  const Verdict& verdict = report.verdict;
  std::vector<std::string> reasons = verdict.obstacles;
  if (verdict.violations > 0) reasons.insert(reasons.begin(), count_text(verdict.violations, "violation"));
  if (!reasons.empty()) return "failed: " + listed(reasons, "; ");
  return running_text(report).empty() ? "no violations" : "no violations so far";
}

std::string running_text(const Report& report) {
  std::set<size_t> running;
  for (size_t i = 0; i < report.processes.size(); ++i) {
    if (report.processes[i].ending == Ending::running) running.insert(i);
  }
  if (running.empty()) return {};
  return text("still running, so later findings and leaks are not in this report: {}", members_text(report, running));
}

std::string runs_text(const Report& report) {
  std::vector<std::string> runs;
  for (auto run = report.runs.rbegin(); run != report.runs.rend(); ++run) {
    runs.push_back(text("{} ({}, {})", run->id, time_text(run->started_unix_ns),
                        count_text(run->processes, "process", "processes")));
  }
  return text("this merges {} runs, of which --run picks one: {}", runs.size(), listed(runs, ", "));
}

std::string missing_lines_text(const Report& report, std::span<const ReportFinding> findings) {
  if (!report.symbol_problems.empty()) {
    return text("some frames are shown as module+offset: {}; --symbols DIR finds copies of what ran",
                listed(report.symbol_problems, "; "));
  }
  const std::vector<std::string> modules = modules_without_lines(findings);
  return modules.empty() ? "" : text("for source lines, build with -g and do not strip: {}", listed(modules, ", "));
}

std::vector<std::string> remarks(const Report& report) {
  const Verdict& verdict = report.verdict;
  std::vector<std::string> lines;
  if (report.runs.size() > 1) lines.push_back(runs_text(report));
  for (const SuppressionUse& use : verdict.suppressions) {
    const std::string effect = use.findings == 0 ? "is unused" : "hid " + count_text(use.findings, "finding");
    lines.push_back(text("suppression {} ({}:{}) {}", use.text, verdict.suppressions_file, use.line, effect));
  }
  if (!verdict.baseline_file.empty()) {
    const size_t known = std::count_if(report.findings.begin(), report.findings.end(),
                                       [](const ReportFinding& item) { return item.known; });
    lines.push_back(text("baseline {}: {} known, {} new, {} no longer seen", verdict.baseline_file, known,
                         report.findings.size() - known, verdict.fixed));
  }
  if (std::string why = missing_lines_text(report, report.findings); !why.empty()) lines.push_back(std::move(why));
  if (std::string running = running_text(report); !running.empty()) lines.push_back(std::move(running));
  return lines;
}

std::string process_text(const Report& report, const ProcessReport& process) {
  const ProcessInfo& info = process.info;
  const bool many_hosts = std::any_of(report.processes.begin(), report.processes.end(),
                                      [&](const ProcessReport& other) { return other.info.host != info.host; });
  std::string name = text("pid {}", info.pid);
  if (info.rank) name += text(" (rank {})", *info.rank);
  if (info.rank || many_hosts) name += " on " + info.host;
  return name;
}

std::string ending_text(const ProcessReport& process) {
  const std::string seconds = duration_text(process.duration_ns);
  if (process.ending == Ending::running) return text("still running after {}", seconds);
  if (process.ending == Ending::exited) return text("exited with {} after {}", process.exit_status, seconds);
  return text("ended by a signal, _exit or exec after {}", seconds);
}

std::string device_text(const ContextReport& context) {
  const std::string device = text("GPU {}", context.record.device);
  return context.device_name.empty() ? device : text("{} ({})", device, context.device_name);
}

std::string time_text(uint64_t unix_ns) {
  const auto seconds = static_cast<time_t>(unix_ns / 1'000'000'000);
  tm parts{};
  std::array<char, 32> buffer{};
  return {buffer.data(), strftime(buffer.data(), buffer.size(), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &parts))};
}

}  // namespace cudawatch
