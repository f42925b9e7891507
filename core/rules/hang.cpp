#include "core/rules/hang.h"

#include <algorithm>
#include <set>

#include "core/rules/evidence.h"
#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

using Stage = Hang::Stage;

constexpr size_t most_listed = 4;

bool is_nccls(const Launch& launch) { return launch.kernel != nullptr && is_nccl_kernel(launch.kernel->symbol); }

std::string work_text(const Launch& launch) {
  return short_name(signature_of(std::string(launch.kernel->symbol)).name);
}

std::string work_text(const Submission& work) {
  if (work.graph) return text("a graph of {}", count_text(work.graph->nodes.size(), "kernel"));
  return work.launch.kernel != nullptr ? work_text(work.launch) : text("a wait for {}", name_of(work.wait.obstacle));
}

void add_earlier_launches(Finding& finding, const Hang& hang) {
  finding.details["earlier_launches"] = hang.earlier_launches;
  if (hang.nodes && hang.earlier_launches > 0) {
    return finding.notes.push_back(text("{} of the graph finished, and none stood still for more than {}",
                                        count_text(hang.earlier_launches, "earlier replay"),
                                        duration_text(hang.earlier_longest_ns)));
  }
  finding.notes.push_back(hang.earlier_launches == 0
                              ? "no earlier launch of it has finished, so there is none to compare it with"
                              : text("{} of it finished, each within {}",
                                     count_text(hang.earlier_launches, "earlier launch", "earlier launches"),
                                     duration_text(hang.earlier_longest_ns)));
}

// Null if it is a wait, or a graph whose marks leave a choice.
const Launch* stuck_launch(const Hang& hang) {
  if (!hang.nodes) return hang.stuck.front().launch.kernel != nullptr ? &hang.stuck.front().launch : nullptr;
  const auto& launches = hang.nodes->launches;
  if (launches.empty() || hang.nodes->has_other_node || !hang.stuck.front().graph->progress) return nullptr;
  const Launch* first = launches.front().first;
  const auto is_alike = [&](const auto& each) {
    return each.first->kernel == first->kernel && each.first->stack == first->stack;
  };
  return std::ranges::all_of(launches, is_alike) ? first : nullptr;
}

Finding stuck_kernel(const Hang& hang, const Launch& launch, const Memory& memory, const StackTable& stacks) {
  const Submission& work = hang.stuck.front();
  Finding finding = about_launch(Rule::hang, launch);
  if (work.graph) {
    finding.related.push_back({"its graph was launched", work.launch.stack});
    finding.details["in_graph"] = true;
  }
  // What is known of this launch would point away from the others.
  const auto is_alike = [&](const Submission& other) { return other.launch.kernel == work.launch.kernel; };
  if (!std::ranges::all_of(hang.stuck, is_alike)) return finding;
  if (is_nccls(launch)) {
    add_earlier_launches(finding, hang);
    return finding;
  }
  const auto is_host_memory = [](uint64_t) { return false; };
  const Evidence evidence = gather_evidence(launch, inspect_arguments(launch, work.frees, memory, is_host_memory),
                                            stacks, launch_timeout, false);
  add_evidence(finding, evidence);
  add_earlier_launches(finding, hang);
  finding.hint =
      hang.is_dumped
          ? "look for a loop whose condition never changes, or a flag or barrier that not every thread reaches"
          : "run again with --blame dump --on-hang kill, which shows the line where the kernel is stuck";
  const uint64_t blocks = launch.shape.grid.volume();
  if (hang.resident_blocks == 0 || blocks <= hang.resident_blocks) return finding;
  finding.notes.push_back(
      text("it has {} blocks and at most {} fit on the device at once, so the rest start only when some have ended",
           blocks, hang.resident_blocks));
  finding.details.update({{"blocks", blocks}, {"resident_blocks", hang.resident_blocks}});
  finding.hint = text("if its blocks wait for one another, launch at most {}, with cudaLaunchCooperativeKernel",
                      hang.resident_blocks);
  return finding;
}

Finding stuck_graph(const Hang& hang) {
  const Submission& work = hang.stuck.front();
  const Graph& graph = *work.graph;
  Finding finding = make_finding(Rule::hang, {},
                                 graph.progress && graph.progress->placing == GraphProgress::Placing::beside
                                     ? "--blame sync tells its nodes apart"
                                     : "--blame dump --on-hang kill gives the kernel and its line on the device");
  finding.topic = "graph";
  finding.stack = work.launch.stack;
  finding.stack_label = "launched";
  std::set<std::pair<const Kernel*, StackId>> places;
  for (const auto& [launch, distance] : hang.nodes->launches) {
    if (!places.emplace(launch->kernel, launch->stack).second || places.size() > most_listed) continue;
    if (places.size() == 1) finding.first_suspect = signature_of(std::string(launch->kernel->symbol)).name;
    finding.related.push_back(
        {text("suspect {}: {}, put in the graph", places.size(), work_text(*launch)), launch->stack});
  }
  finding.certain = places.size() + (hang.nodes->has_other_node ? 1 : 0) <= 1;
  if (places.size() > most_listed)
    finding.notes.push_back(count_text(places.size() - most_listed, "more kernel") + " may be the one");
  if (hang.nodes->has_other_node) {
    finding.notes.push_back(text("it {} at a node that is no kernel, such as a host function or a wait",
                                 places.empty() ? "stands" : "may stand"));
    if (places.empty())
      finding.hint = "see that its host functions return, and that what its wait nodes wait for happens";
  }
  if (!graph.unmarked_because.empty())
    finding.notes.push_back(text("the graph has no progress marks, because {}", graph.unmarked_because));
  finding.details["in_graph"] = true;
  add_earlier_launches(finding, hang);
  return finding;
}

// For launches that have one mark between them.
void add_suspects(Finding& finding, const Hang& hang, const Rerun& rerun) {
  constexpr size_t most_shown = 8;
  std::set<std::pair<const Kernel*, StackId>> places;
  std::set<std::string> names;
  for (const Submission& work : hang.stuck) {
    if (!places.emplace(work.launch.kernel, work.launch.stack).second) continue;
    if (work.launch.kernel != nullptr) names.insert(signature_of(std::string(work.launch.kernel->symbol)).name);
    if (places.size() > 1 && places.size() <= most_shown)
      finding.related.push_back({text("suspect {}: {}, launched", places.size(), work_text(work)), work.launch.stack});
  }
  if (places.size() > most_shown)
    finding.notes.push_back(count_text(places.size() - most_shown, "more kernel") + " may be the one");
  finding.notes.emplace_back("these launches have one progress mark between them; --blame sync tells them apart");
  finding.certain = false;
  if (hang.stage == Stage::finished) return;
  mark_uncertain(finding, rerun, Check::sync);
  const auto is_a_kernel = [](const Submission& work) { return work.launch.kernel != nullptr; };
  if (std::ranges::all_of(hang.stuck, is_a_kernel)) finding.suspects.assign(names.begin(), names.end());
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
        text("see that {} writes the value, and does not first wait for this stream",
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
          "see that the callback makes no CUDA call, and needs no lock that a waiting thread holds, such as Python's";
      break;
    case Obstacle::value:
      finding.topic = "value";
      explain_value(finding, hang, memory);
      break;
    case Obstacle::foreign_event:
      finding.topic = "foreign event";
      finding.hint =
          "look at the report of the process that exported the event, which has not finished the work before it";
      break;
    default:
      finding.topic = "semaphore";
      finding.hint = "the API or device that shares the semaphore must signal it";
  }
  return finding;
}

void add_threads(Finding& finding, const Hang& hang, const StackTable& stacks) {
  std::vector<ThreadRecord> threads = hang.threads;
  // A library's own threads poll all the time, or have long been idle.
  std::erase_if(threads, [&](const ThreadRecord& thread) {
    return (thread.polls != 0 || !thread.is_inside()) && !stacks.origin(thread.stack).has_users_code;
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
  const auto waits = [](const ThreadRecord& thread) { return thread.is_inside() || thread.polls != 0; };
  if (hang.stage != Stage::finished && std::ranges::none_of(hang.threads, waits))
    finding.notes.emplace_back("no thread is waiting in CUDA, so it may instead have faulted with nobody told");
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
  if (!work.graph) return is_nccls(work.launch);
  return std::ranges::any_of(RunningNodes(*work.graph, 0).launches,
                             [](const auto& each) { return is_nccls(*each.first); });
}

Finding hang(const Hang& hang, const Rerun& rerun, const Memory& memory, const StackTable& stacks) {
  const Submission& work = hang.stuck.front();
  const Launch* launch = stuck_launch(hang);
  Finding finding = launch != nullptr ? stuck_kernel(hang, *launch, memory, stacks)
                    : work.graph      ? stuck_graph(hang)
                                      : stuck_wait(hang, memory);
  constexpr std::array severities{Severity::warning, Severity::error, Severity::note};
  finding.severity = severities.at(static_cast<size_t>(hang.stage));
  finding.context = hang.context;
  finding.scope_id = work.launch.scope;
  finding.awaits_dump = hang.is_dumped && hang.stage == Stage::overdue;
  finding.lasted_ns = hang.lasted_ns;
  finding.is_collective = hang.is_collective;
  std::string what = launch != nullptr ? work_text(*launch) : work_text(work);
  if (launch != nullptr && hang.nodes && hang.nodes->launches.size() > 1)
    what = text("a run of {} launches of {}", hang.nodes->launches.size(), what);
  if (hang.stuck.size() > 1) {
    what += text(", or one of the {} after it,", count_text(hang.stuck.size() - 1, "launch", "launches"));
    add_suspects(finding, hang, rerun);
  }
  finding.message = text("{} {} after {}", what, hang.stage == Stage::finished ? "finished only" : "has not finished",
                         duration_text(hang.lasted_ns));
  finding.details.update({{"stuck_ns", hang.lasted_ns}, {"finished", hang.stage == Stage::finished}});
  if (finding.is_collective) {
    finding.hint = "look at the rank that is late, since a collective ends only when all its ranks have joined it";
  } else if (hang.stage == Stage::finished) {
    finding.hint = "if it is meant to take this long, raise --hang-after";
  }
  add_threads(finding, hang, stacks);
  add_queues(finding, hang);
  return finding;
}

}  // namespace cudawatch::rules
