#include "core/rules/crash.h"

#include <algorithm>
#include <csignal>

#include "core/kernel_name.h"
#include "core/text.h"

namespace cudawatch::rules {
namespace {

constexpr size_t most_other_threads = 4;

// A copy, a free or a launch waits too, if the watchdog saw it under way while the device had work.
bool was_waiting(const ThreadRecord& thread, const Snapshot& snapshot) {
  const auto is_busy = [](const StreamRecord& stream) { return stream.state != StreamState::idle; };
  return thread.only_waits != 0 ||
         (thread.timed_crossings == thread.crossings && std::ranges::any_of(snapshot.streams, is_busy));
}

std::string kernel_in(const ThreadRecord& thread, const Snapshot& snapshot) {
  return thread.kernel == KernelId::none ? "" : signature_of(snapshot.kernels[index_of(thread.kernel)].symbol).name;
}

std::string call_in(const ThreadRecord& thread, const Snapshot& snapshot) {
  const std::string kernel = kernel_in(thread, snapshot);
  return text("{}{}", text_in(thread.api), kernel.empty() ? "" : " of " + short_name(kernel));
}

std::string_view crash_hint(const ThreadRecord& thread) {
  if (thread.kernel != KernelId::none) {
    return "the argument list needs an entry for each of the kernel's parameters, and each entry is the address of "
           "the value, even for a pointer";
  }
  if (contains(text_in(thread.api), "Memcpy")) {
    return "CUDA cannot check a copy's host side: see that it is host memory, still allocated, and large enough";
  }
  return "check the pointers that the call was given";
}

Finding crash_in(const ThreadRecord& thread, const Snapshot& snapshot, std::string_view preposition) {
  const std::string_view signal = fault_signal_name(snapshot.signal);
  Finding finding = make_finding(
      Rule::crash,
      text("the process died{}{} {} {}", signal.empty() ? "" : " of ", signal, preposition, call_in(thread, snapshot)),
      std::string(crash_hint(thread)));
  finding.kernel = kernel_in(thread, snapshot);
  finding.stack = thread.stack;
  finding.scope = snapshot.scope(thread.scope);
  finding.stack_label = "called";
  finding.time_ns = snapshot.duration_ns;
  finding.details["api"] = text_in(thread.api);
  if (!signal.empty()) finding.details["signal"] = signal;
  return finding;
}

Finding crash_on_argument(const ThreadRecord& thread, const Snapshot& snapshot) {
  Finding finding = crash_in(thread, snapshot, "inside");
  finding.notes.push_back(
      text("the kernel takes {}, and entry {} of the list points to no memory that the host can read",
           count_text(thread.parameters, "argument"), thread.unreadable_argument));
  finding.details.update({{"argument", thread.unreadable_argument}, {"parameters", thread.parameters}});
  return finding;
}

}  // namespace

std::string_view fault_signal_name(int signal) {
  switch (signal) {
    case SIGSEGV:
      return "SIGSEGV";
    case SIGBUS:
      return "SIGBUS";
    case SIGILL:
      return "SIGILL";
    case SIGFPE:
      return "SIGFPE";
    default:
      return {};
  }
}

std::optional<Finding> crash(const Snapshot& snapshot) {
  if (snapshot.ending == Ending::running) return std::nullopt;
  std::vector<const ThreadRecord*> at_work;
  for (const ThreadRecord& thread : snapshot.threads) {
    if (thread.id == 0 || !thread.is_inside()) continue;
    // That needs no signal, which may be unknown, or have been turned into another ending by a handler.
    if (thread.unreadable_argument != 0) return crash_on_argument(thread, snapshot);
    if (!was_waiting(thread, snapshot)) at_work.push_back(&thread);
  }
  if (at_work.empty() || fault_signal_name(snapshot.signal).empty()) return std::nullopt;

  Finding finding =
      crash_in(*at_work.front(), snapshot, at_work.size() == 1 ? "during" : "with several threads in CUDA, one in");
  finding.certain = false;
  finding.notes.emplace_back("which thread had the fault is not recorded, so it may have been another, outside CUDA");
  for (size_t i = 1; i < at_work.size() && i <= most_other_threads; ++i) {
    finding.related.push_back({"another thread was in " + call_in(*at_work[i], snapshot), at_work[i]->stack});
  }
  return finding;
}

}  // namespace cudawatch::rules
