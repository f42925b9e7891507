#include "core/model/suspects.h"

#include <algorithm>
#include <unordered_set>

#include "core/kernel_name.h"

namespace cudawatch {
namespace {

struct Busy {
  const StreamLog* stream;
  StreamLog::Pending pending;

  const Submission& first() const { return pending.candidates.front(); }

  // Only a mark right behind it shows that a launch has not finished. Without one it merely may not have.
  bool is_surely_unfinished() const { return first().marked && !first().marked_late && pending.forgotten == 0; }
};

// Whether `waiter` cannot have started while `other` is unfinished.
bool waits_for(const Busy& waiter, const Busy& other) {
  if (&waiter == &other || !other.is_surely_unfinished() || waiter.pending.forgotten > 0 ||
      other.first().order >= waiter.first().order) {
    return false;
  }
  if (VectorClock::reach(waiter.first().clock, other.stream->id) >= other.pending.first_sequence) return true;
  const StreamKind a = waiter.stream->kind;
  const StreamKind b = other.stream->kind;
  return (a == StreamKind::legacy && b == StreamKind::blocking) ||
         (a == StreamKind::blocking && b == StreamKind::legacy);
}

uint64_t identity_of(const Launch& launch) {
  return hash_bytes(launch.arguments, hash_of(launch.kernel->id, launch.stack, hash_bytes(shape_text(launch.shape))));
}

}  // namespace

bool Suspects::is_certain() const {
  return !launches.empty() && forgotten == 0 && std::all_of(launches.begin(), launches.end(), [&](const Suspect& each) {
    return each.launch.kernel == launches.front().launch.kernel && each.launch.stack == launches.front().launch.stack;
  });
}

Suspects find_suspects(std::span<const StreamLog* const> streams) {
  std::vector<Busy> busy;
  for (const StreamLog* stream : streams) {
    StreamLog::Pending pending = stream->pending();
    if (!pending.candidates.empty()) busy.push_back({stream, std::move(pending)});
  }

  Suspects suspects;
  std::vector<const Submission*> running;
  for (const Busy& stream : busy) {
    if (std::any_of(busy.begin(), busy.end(), [&](const Busy& other) { return waits_for(stream, other); })) continue;
    ++suspects.streams;
    suspects.forgotten += stream.pending.forgotten;
    suspects.unmarked = suspects.unmarked || !stream.first().marked;
    for (const Submission& submission : stream.pending.candidates) running.push_back(&submission);
  }
  std::stable_sort(running.begin(), running.end(), [](auto* a, auto* b) { return a->order < b->order; });

  std::unordered_set<uint64_t> seen;
  const auto add = [&](const Launch& launch, const Submission& submission) {
    if (!seen.insert(identity_of(launch)).second) return;
    const bool in_graph = submission.graph != nullptr;
    suspects.launches.push_back(
        {launch, submission.frees, in_graph ? submission.launch.stack : StackId::none, in_graph});
  };
  for (const Submission* submission : running) {
    if (!submission->graph) {
      add(submission->launch, *submission);
      continue;
    }
    suspects.forgotten += submission->graph->has_unseen_kernels ? 1 : 0;
    for (const Graph::Node& node : submission->graph->nodes) {
      if (node.enabled) add(node.launch, *submission);
    }
  }
  return suspects;
}

}  // namespace cudawatch
