#include "core/rules/hang.h"

#include <algorithm>
#include <set>

#include "core/rules/evidence.h"
#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

using Stage = Hang::Stage;

constexpr size_t most_listed = 4;

bool is_nccls(const Launch& launch) {
  return launch.kernel != nullptr &&
         (contains(launch.kernel->symbol, "ncclDevKernel") || contains(launch.kernel->symbol, "ncclKernel") ||
          contains(launch.kernel->symbol, "ncclSymk"));
}

std::string work_text(const Launch& launch) {
  return short_name(signature_of(std::string(launch.kernel->symbol)).name);
}

std::string work_text(const Submission& work) {
  if (work.graph) return text("a graph of {}", count_text(work.graph->nodes.size(), "kernel"));
  return work.launch.kernel != nullptr ? work_text(work.launch) : text("a wait for {}", name_of(work.wait.obstacle));
}

void add_earlier_launches(Finding& finding, const Hang& hang) {
  finding.details["earlier_launches"] = hang.earlier_launches;
  finding.notes.push_back(hang.earlier_launches == 0
                              ? "no earlier launch of it has finished, so there is none to compare it with"
                              : text("{} of it finished, each within {}",
                                     count_text(hang.earlier_launches, "earlier launch", "earlier launches"),
                                     duration_text(hang.earlier_longest_ns)));
}

Finding stuck_kernel(const Hang& hang, const Memory& memory, const StackTable& stacks) {
  const Submission& work = hang.stuck.front();
  Finding finding = about_launch(Rule::hang, work.launch);
  if (is_nccls(work.launch)) {
    add_earlier_launches(finding, hang);
    return finding;
  }
  const auto is_host_memory = [](uint64_t) { return false; };
  const Evidence evidence = gather_evidence(
      work.launch, inspect_arguments(work.launch, work.frees, memory, is_host_memory), stacks, launch_timeout, false);
  add_evidence(finding, evidence);
  add_earlier_launches(finding, hang);
  finding.hint = "look for a loop whose condition never changes, or a flag or barrier that not every thread reaches";
  if (!hang.is_dumped) finding.hint += "; --blame dump --on-hang kill gives the line on the device";
  const uint64_t blocks = work.launch.shape.grid.volume();
  if (hang.resident_blocks == 0 || blocks <= hang.resident_blocks) return finding;
  finding.notes.push_back(
      text("it has {} blocks and at most {} fit on the device at once, so the rest start only when some have ended",
           blocks, hang.resident_blocks));
  finding.details.update({{"blocks", blocks}, {"resident_blocks", hang.resident_blocks}});
  finding.hint = text(
      "if its blocks wait for one another, launch at most {} and use cudaLaunchCooperativeKernel, which refuses too "
      "many; if not, look for a loop that never ends",
      hang.resident_blocks);
  return finding;
}

Finding stuck_graph(const Hang& hang) {
  const Submission& work = hang.stuck.front();
  Finding finding = make_finding(Rule::hang, {},
                                 "any of its nodes may be the one; launch the same work without a graph to see which");
  finding.topic = "graph";
  finding.stack = work.launch.stack;
  finding.stack_label = "launched";
  std::set<const Kernel*> kernels;
  std::vector<std::string> names;
  for (const Graph::Node& node : work.graph->nodes) {
    if (node.enabled && kernels.insert(node.launch.kernel).second && names.size() < most_listed)
      names.push_back(work_text(node.launch));
  }
  if (kernels.size() > names.size()) names.push_back(text("and {} more", kernels.size() - names.size()));
  if (!names.empty()) finding.notes.push_back("its kernels: " + join(names, ", "));
  finding.details["in_graph"] = true;
  add_earlier_launches(finding, hang);
  return finding;
}

void explain_value(Finding& finding, const Hang& hang, const Memory& memory) {
  const StreamWait& wait = hang.stuck.front().wait;
  finding.notes.push_back(text("it compares the word at {:#x} with {}", wait.address, wait.value));
  const std::optional<Buffer> buffer = memory.live_at(wait.address);
  if (buffer) add_history(finding, *buffer, "the word's buffer");
  for (const Launch& launch : hang.releasers) {
    finding.related.push_back(
        {text("{} is given that word, but is itself held up; it was launched", work_text(launch)), launch.stack});
  }
  if (!hang.releasers.empty()) {
    finding.hint = "launch the kernel that writes the value in a stream that does not depend on this wait";
  } else {
    finding.hint =
        text("{} should write the value; see that it runs, and does not first wait for this stream",
             buffer && is_on_host(buffer->kind) ? "a host thread or another stream" : "another stream or process");
  }
}

Finding stuck_wait(const Hang& hang, const Memory& memory) {
  const Submission& work = hang.stuck.front();
  Finding finding = make_finding(Rule::hang, {});
  finding.stack = work.launch.stack;
  finding.stack_label = "put in the stream";
  switch (work.wait.obstacle) {
    case Obstacle::host_callback:
      finding.topic = "host callback";
      if (hang.callback != StackId::none) finding.related.push_back({"the callback is the function", hang.callback});
      finding.hint =
          "the callback must return; see that it makes no CUDA call, and needs no lock that a waiting thread holds, "
          "such as Python's";
      break;
    case Obstacle::value:
      finding.topic = "value";
      explain_value(finding, hang, memory);
      break;
    case Obstacle::foreign_event:
      finding.topic = "foreign event";
      finding.hint =
          "the process that exported the event must finish the work before it; look at that process's report";
      break;
    default:
      finding.topic = "semaphore";
      finding.hint = "the API or device that shares the semaphore must signal it";
  }
  return finding;
}

void add_threads(Finding& finding, const Hang& hang, const StackTable& stacks) {
  std::vector<ThreadRecord> threads = hang.threads;
  // A library's own threads poll all the time.
  std::erase_if(threads, [&](const ThreadRecord& thread) {
    return thread.polls != 0 && !stacks.origin(thread.stack).has_users_code;
  });
  std::ranges::stable_sort(threads, std::greater(),
                           [](const ThreadRecord& thread) { return std::pair(thread.is_inside(), thread.crossed_ns); });
  Json& listed = finding.details["host_threads"] = Json::array();
  for (const ThreadRecord& thread : std::span(threads).first(std::min(threads.size(), most_listed))) {
    const std::string_view api = text_in(thread.api);
    const std::string who =
        threads.size() == 1 ? "the host" : text("host thread {} ({})", thread.id, text_in(thread.name));
    const std::string_view does = thread.polls != 0    ? "polls with"
                                  : thread.is_inside() ? "waits in"
                                                       : "is outside CUDA, and last called";
    finding.related.push_back({text("{} {} {}", who, does, api), thread.stack});
    listed.push_back({{"thread", thread.id}, {"api", api}, {"waits", thread.is_inside() || thread.polls != 0}});
  }
  if (threads.size() > most_listed)
    finding.notes.push_back(count_text(threads.size() - most_listed, "more host thread") + " used CUDA");
}

void add_queues(Finding& finding, const Hang& hang) {
  if (hang.waiting_in_stream > 0) {
    finding.notes.push_back(
        text("queued behind it in its stream: {}", count_text(hang.waiting_in_stream, "launch", "launches")));
  }
  for (const Submission& work :
       std::span(hang.queued_streams).first(std::min(hang.queued_streams.size(), most_listed))) {
    finding.related.push_back(
        {text("another stream is only queued behind it, with {} launched", work_text(work)), work.launch.stack});
  }
  finding.details["queued_streams"] = hang.queued_streams.size();
}

}  // namespace

bool is_collective(const Submission& work) {
  return work.graph
             ? std::ranges::any_of(work.graph->nodes, [](const Graph::Node& node) { return is_nccls(node.launch); })
             : is_nccls(work.launch);
}

Finding hang(const Hang& hang, const Memory& memory, const StackTable& stacks) {
  const Submission& work = hang.stuck.front();
  Finding finding = work.graph                      ? stuck_graph(hang)
                    : work.launch.kernel != nullptr ? stuck_kernel(hang, memory, stacks)
                                                    : stuck_wait(hang, memory);
  constexpr std::array severities{Severity::warning, Severity::error, Severity::note};
  finding.severity = severities.at(static_cast<size_t>(hang.stage));
  finding.context = hang.context;
  finding.awaits_dump = hang.is_dumped && hang.stage == Stage::overdue;
  finding.lasted_ns = hang.lasted_ns;
  finding.is_collective = std::ranges::any_of(hang.stuck, [](const Submission& each) { return is_collective(each); });
  finding.certain = hang.stuck.size() == 1;
  std::string what = work_text(work);
  if (!finding.certain) {
    what += text(", or one of the {} after it,", count_text(hang.stuck.size() - 1, "launch", "launches"));
    finding.notes.emplace_back("these launches have one progress mark between them; --blame sync tells them apart");
  }
  finding.message = text("{} {} after {}", what, hang.stage == Stage::finished ? "finished only" : "has not finished",
                         duration_text(hang.lasted_ns));
  finding.details.update({{"stuck_ns", hang.lasted_ns}, {"finished", hang.stage == Stage::finished}});
  if (finding.is_collective) {
    finding.hint = "a collective ends only when all its ranks have joined it; look at the rank that is late";
  } else if (hang.stage == Stage::finished) {
    finding.hint = "if it is meant to take this long, raise --hang-after";
  }
  add_threads(finding, hang, stacks);
  add_queues(finding, hang);
  return finding;
}

}  // namespace cudawatch::rules
