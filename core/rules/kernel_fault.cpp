#include "core/rules/kernel_fault.h"

#include <algorithm>
#include <set>

#include "core/rules/contested_finding.h"
#include "core/rules/evidence.h"
#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

using SeenBy = Fault::SeenBy;

constexpr size_t shown_suspects = 8;
constexpr size_t listed_suspects = 256;
constexpr uint64_t promised_alignment = 256;

struct RankedSuspect {
  const Suspect* suspect;
  Evidence evidence;
  Evidence without_edge_clue;
};

// For an error that need not be any kernel's doing, what to look at first. Otherwise empty.
std::string_view outside_cause(int code) {
  switch (code) {
    case 214:
      return "this is the hardware's fault: check the GPU with nvidia-smi -q -d ECC,ROW_REMAPPER";
    case 220:
      return "this is the hardware's fault: see nvidia-smi nvlink -e, and the Xid lines in dmesg";
    case 226:
      return "see whether the Xid lines in dmesg show a hardware error or a bad access to a peer GPU's memory";
    case 810:
      return "see in the MPS server's log what ended it";
    case 911:
      return "look at the device or process that signals this one's external semaphores";
    default:
      return {};
  }
}

std::string what_happened(const Fault& fault) {
  const std::string_view what = fault_text(fault.call.code);
  std::string sentence = what.empty() ? "faulted" : text("faulted with {}", what);
  if (fault.seen_by == SeenBy::program) sentence += text("; {} only reported it", fault.call.api);
  return sentence;
}

std::string general_hint(const Fault& fault) {
  switch (fault.call.code) {
    case device_assert:
      return "the assert's own message, on standard error, names the condition";
    case misaligned_address:
      return "check casts to wider types, and offsets counted in bytes";
    case launch_timeout:
      return "unless a loop never ends, split the work into shorter launches";
    case stack_error:
      return "if the kernel recurses, raise cudaLimitStackSize with cudaDeviceSetLimit";
    default:
      return "run again with --rerun or --blame dump, to get the line in the kernel";
  }
}

void add_consequences(Finding& finding, const Fault& fault) {
  if (fault.seen_by == SeenBy::program) {
    finding.related.insert(finding.related.begin(),
                           {text("reported by the innocent {}", fault.call.api), fault.call.stack});
    finding.details["reported_by"] = fault.call.api;
  }
  if (fault.seen_by == SeenBy::exit_check)
    finding.notes.emplace_back("the program exited without ever seeing the error");
  if (fault.seen_by != SeenBy::core_dump) {
    finding.details.update({{"error", fault.call.error}, {"error_code", fault.call.code}});
    finding.notes.emplace_back("every later CUDA call in this context fails, until the process restarts");
  }
  finding.details["context_dead"] = true;
  if (fault.rerun.options.guard == Guard::off) return;
  finding.guard_align = fault.rerun.options.guard_align;
  finding.details["guard_align"] = finding.guard_align;
  if (fault.call.code == misaligned_address) note_guard_alignment(finding);
}

Finding blame_one(const Fault& fault, const Suspect& guilty, Evidence evidence) {
  Finding finding = about_launch(Rule::kernel_fault, guilty.launch);
  finding.message = text("{} {}", short_name(finding.kernel), what_happened(fault));
  finding.hint = evidence.hint.empty() ? general_hint(fault) : evidence.hint;
  if (guilty.in_graph) {
    finding.related.push_back({"its graph was launched", guilty.graph_stack});
    finding.details["in_graph"] = true;
  }
  if (evidence.has_null && fault.failed_allocation) {
    const std::string size = size_text(fault.failed_allocation->bytes);
    evidence.clues.push_back(text("an earlier allocation of {} failed, which may have left it null", size));
    finding.related.push_back({text("the allocation of {} failed", size), fault.failed_allocation->stack});
    finding.details["failed_allocation_bytes"] = fault.failed_allocation->bytes;
    if (evidence.null_is_strongest) finding.hint = "start with the allocation that failed, whose own finding says why";
  }
  add_evidence(finding, evidence);
  add_consequences(finding, fault);
  return finding;
}

// For want of a launch to blame.
void place_at_witness(Finding& finding, const Fault& fault) {
  finding.stack = fault.call.stack;
  finding.stack_label = "reported";
  finding.scope_id = ScopeId::none;
  finding.is_at_witness = true;
}

Check settling_check(const Fault& fault) {
  const bool wait_will_do = !fault.suspects.is_past_waiting && !fault.suspects.launches.empty();
  return wait_will_do ? Check::sync : Check::dump;
}

std::string location_text(const Suspects& suspects, bool in_graph) {
  if (in_graph) return " in a graph";
  if (suspects.unmarked) return " launched since the last synchronisation";
  if (suspects.streams > 1) return text(" on one of {} busy streams", suspects.streams);
  return suspects.shares_marks ? " launched since the last progress mark" : "";
}

Finding list_suspects(const Fault& fault, const std::vector<RankedSuspect>& ranked) {
  const bool in_graph = std::any_of(ranked.begin(), ranked.end(), [](auto& each) { return each.suspect->in_graph; });
  Finding finding = make_finding(Rule::kernel_fault, {});
  std::vector<std::string> names;
  Json listed = Json::array();
  for (const RankedSuspect& each : ranked) {
    if (listed.size() == listed_suspects) break;
    const Launch& launch = each.suspect->launch;
    const std::string name = short_name(signature_of(std::string(launch.kernel->symbol)).name);
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
    listed.push_back({{"kernel", name}, {"configuration", shape_text(launch.shape)}, {"clues", each.evidence.clues}});
    if (listed.size() > shown_suspects) continue;
    listed.back()["arguments"] = each.evidence.arguments;
    finding.related.push_back({text("suspect {}: {}{}{}", listed.size(), name, shape_text(launch.shape),
                                    each.suspect->in_graph ? ", put in the graph" : ""),
                               launch.stack});
    if (each.suspect->distance > 0) continue;
    for (const std::string& clue : each.evidence.clues)
      finding.notes.push_back(text("suspect {}: {}", listed.size(), clue));
  }
  if (const uint64_t more = ranked.size() - finding.related.size() + fault.suspects.forgotten; more > 0) {
    finding.notes.push_back(count_text(more, "more launch", "more launches") + " may be to blame");
  }
  if (!fault.suspects.graph_unmarked_because.empty()) {
    finding.notes.push_back(text("the graph has no progress marks, because {}", fault.suspects.graph_unmarked_because));
  }
  if (ranked.empty()) {
    finding.message = text("work that cudawatch did not see, such as a copy, {}", what_happened(fault));
    finding.notes.emplace_back("every launch that it saw had finished");
    place_at_witness(finding, fault);
  } else {
    const Suspect& first = *ranked.front().suspect;
    finding.first_suspect = signature_of(std::string(first.launch.kernel->symbol)).name;
    if (names.size() > 3) names = {names[0], names[1], names[2], "..."};
    finding.message = text("a kernel{} {} (suspects: {})", location_text(fault.suspects, in_graph),
                           what_happened(fault), join(names, ", "));
    if (first.in_graph && first.distance == 0 && (ranked.size() == 1 || ranked[1].suspect->distance > 0)) {
      finding.message = text("probably {}, in a graph, {}", names.front(), what_happened(fault));
      finding.notes.insert(finding.notes.begin(), ranked.front().evidence.lines.begin(),
                           ranked.front().evidence.lines.end());
      finding.notes.emplace_back(
          "it is the first kernel that had not finished; marks in a graph can lag, so one just after it is possible");
    }
    finding.stack = first.in_graph ? first.graph_stack : first.launch.stack;
    finding.scope_id = first.launch.scope;
    finding.stack_label = first.in_graph ? "the graph was launched" : "the first suspect was launched";
  }
  finding.details["suspects"] = listed;
  mark_uncertain(finding, fault.rerun, settling_check(fault));
  add_consequences(finding, fault);
  return finding;
}

std::vector<DumpCandidate> candidates_for_dump(const Fault& fault, const std::vector<RankedSuspect>& ranked) {
  std::vector<DumpCandidate> candidates;
  for (const RankedSuspect& each : ranked) {
    if (candidates.size() == listed_suspects) break;
    const Launch& launch = each.suspect->launch;
    const Evidence& evidence = each.without_edge_clue;
    Finding finding = blame_one(fault, *each.suspect, evidence);
    // The general hint advises a dump, which will give a better one.
    if (evidence.hint.empty()) finding.hint.clear();
    candidates.push_back({std::string(launch.kernel->symbol), launch.shape.grid, launch.shape.block, std::move(finding),
                          evidence.edge_clue, evidence.edge_hint});
  }
  return candidates;
}

// It names what was running, as a fact and not as the cause.
Finding lost_from_outside(const Fault& fault) {
  const std::vector<Suspect>& running = fault.suspects.launches;
  Finding finding = fault.suspects.is_certain() ? about_launch(Rule::kernel_fault, running.front().launch)
                                                : make_finding(Rule::kernel_fault, {});
  finding.message =
      text("the context was lost with {}, which need not be any kernel's doing", fault_text(fault.call.code));
  finding.hint = outside_cause(fault.call.code);
  finding.certain = false;
  if (fault.suspects.is_certain()) {
    finding.notes.push_back(text("{} was running at the time", short_name(finding.kernel)));
  } else {
    place_at_witness(finding, fault);
  }
  add_consequences(finding, fault);
  return finding;
}

// What --rerun needs to pick its check, and to tell that it has met the same fault.
void prepare_for_rerun(Finding& finding, const Fault& fault) {
  // An assert prints its own line, and a time-out has none.
  const bool dump_adds = fault.call.code != device_assert && fault.call.code != launch_timeout;
  if (finding.certain && dump_adds) finding.settled_by = Check::dump;
  if (fault.rerun.options.blame == Blame::dump && finding.settled_by == Check::dump) finding.settled_by = Check::none;
  std::set<const Kernel*> kernels;
  for (const Suspect& suspect : fault.suspects.launches) kernels.insert(suspect.launch.kernel);
  if (fault.suspects.forgotten > 0 || kernels.size() > listed_suspects) return;
  for (const Kernel* kernel : kernels) finding.suspects.push_back(signature_of(std::string(kernel->symbol)).name);
}

void doubt_under_mps(Finding& finding) {
  finding.certain = false;
  finding.settled_by = Check::none;
  finding.message += ", unless another MPS client did";
  finding.notes.emplace_back("under MPS, one client's fault is reported to every client that shares the GPU");
  finding.hint = "run it without MPS, to see whether the fault is its own";
}

}  // namespace

Finding kernel_fault(const Fault& fault, const Memory& memory, const StackTable& stacks, const IsHostMemory& is_host) {
  if (!outside_cause(fault.call.code).empty()) return lost_from_outside(fault);
  std::vector<RankedSuspect> ranked;
  for (const Suspect& suspect : fault.suspects.launches) {
    const std::vector<Argument> arguments = inspect_arguments(suspect.launch, suspect.frees, memory, is_host);
    const Evidence evidence =
        gather_evidence(suspect.launch, arguments, stacks, fault.call.code, fault.rerun.options.guard != Guard::off);
    ranked.push_back({&suspect, evidence, evidence});
    ranked.back().evidence.accept_edge_clue();
  }
  std::stable_sort(ranked.begin(), ranked.end(), [](const RankedSuspect& a, const RankedSuspect& b) {
    return std::pair(a.suspect->distance, -a.evidence.weight) < std::pair(b.suspect->distance, -b.evidence.weight);
  });
  const size_t launches = ranked.size();
  std::set<std::pair<const Kernel*, StackId>> places;
  std::erase_if(ranked, [&](const RankedSuspect& each) {
    return !places.emplace(each.suspect->launch.kernel, each.suspect->launch.stack).second;
  });
  Finding finding = fault.suspects.is_certain() ? blame_one(fault, *ranked.front().suspect, ranked.front().evidence)
                                                : list_suspects(fault, ranked);
  if (finding.certain && launches > 1) {
    finding.notes.push_back(text(
        "{} launches of it with different arguments were unfinished; the one shown is the most suspicious", launches));
  }
  prepare_for_rerun(finding, fault);
  if (fault.is_under_mps) doubt_under_mps(finding);
  finding.awaits_dump = fault.seen_by == SeenBy::core_dump;
  if (finding.awaits_dump) finding.candidates = candidates_for_dump(fault, ranked);
  return finding;
}

void note_guard_alignment(Finding& finding) {
  if (finding.guard_align == 0 || finding.guard_align >= promised_alignment) return;
  finding.notes.push_back(
      text("this fault may be cudawatch's own: --guard aligns buffers to as little as {} bytes, where CUDA promises {}",
           finding.guard_align, promised_alignment));
  std::string advice = text("rerun with --guard-align {} to see whether the fault remains", promised_alignment);
  // Among suspects, the hint is the command that tells them apart.
  (finding.certain ? finding.hint : finding.notes.emplace_back()) = std::move(advice);
}

Finding broken_canary(std::span<const Launch> launches, const Buffer& buffer, const Rerun& rerun, const Memory& memory,
                      const StackTable& stacks) {
  const std::string action = text("wrote just past the end of a buffer of {} bytes", buffer.bytes);
  Finding finding;
  if (launches.empty()) {
    finding = make_finding(Rule::kernel_fault, "a kernel " + action);
    finding.stack = buffer.stack;
    finding.scope_id = ScopeId::none;
    finding.stack_label = "the buffer was allocated";
    mark_uncertain(finding, rerun, Check::guard);
  } else if (launches.size() > 1) {
    finding = contested_finding(Rule::kernel_fault, launches, action, buffer, rerun, Check::guard);
  } else {
    const Launch& launch = launches.front();
    const std::vector<Argument> arguments = inspect_arguments(launch, 0, memory, [](uint64_t) { return false; });
    Evidence evidence = gather_evidence(launch, arguments, stacks, illegal_address, true);
    evidence.accept_edge_clue();
    finding = about_launch(Rule::kernel_fault, launch);
    finding.message = text("{} {}", short_name(finding.kernel), action);
    add_evidence(finding, evidence);
    finding.related.insert(finding.related.begin(), {"the buffer was allocated", buffer.stack});
    finding.hint = evidence.hint.empty() ? "check the kernel's indices against the buffer's size" : evidence.hint;
  }
  finding.topic = "canary";
  finding.notes.insert(finding.notes.begin(),
                       "the write fell in the slack that alignment leaves, so the GPU raised no error");
  finding.details["buffer_bytes"] = buffer.bytes;
  return finding;
}

}  // namespace cudawatch::rules
