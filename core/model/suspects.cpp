#include "core/model/suspects.h"

#include <algorithm>
#include <unordered_map>

#include "core/kernel_name.h"

namespace cudawatch {
namespace {

// How far behind a graph's marks have been seen to be when a fault stopped them.
constexpr uint32_t longest_lag = 4;

// Only a mark right behind it shows that a launch has not finished. Without one it merely may not have.
bool is_surely_unfinished(const BusyStream& busy) {
  return busy.first().marked && !busy.first().marked_late && busy.pending.forgotten == 0;
}

// Whether `waiter` cannot have started.
bool waits_for(const BusyStream& waiter, const BusyStream& other) {
  return is_surely_unfinished(other) && waiter.pending.forgotten == 0 &&
         (waiter.awaits_event_of(other) || waiter.implicitly_follows(other));
}

bool is_a_wait(const Submission& submission) { return submission.wait.obstacle != Obstacle::none; }

uint64_t identity_of(const Launch& launch) {
  return hash_bytes(launch.arguments, hash_of(launch.kernel->id, launch.stack, hash_bytes(shape_text(launch.shape))));
}

}  // namespace

bool BusyStream::awaits_event_of(const BusyStream& other) const {
  return stream != other.stream &&
         VectorClock::reach(first().clock, other.stream->id).sequence >= other.pending.first_sequence;
}

bool BusyStream::implicitly_follows(const BusyStream& other) const {
  const StreamKind a = stream->kind;
  const StreamKind b = other.stream->kind;
  return other.first().order < first().order && a != b && a != StreamKind::non_blocking &&
         b != StreamKind::non_blocking;
}

RunningNodes::RunningNodes(const Graph& graph, uint32_t lag) {
  const std::vector<uint32_t> distances = graph.progress ? graph.progress->distances() : std::vector<uint32_t>();
  for (const Graph::Node& node : graph.nodes) {
    const uint32_t distance = graph.progress ? distances[node.step] : 0;
    if (!node.enabled || distance == GraphProgress::finished) continue;
    if (distance <= lag) launches.emplace_back(&node.launch, distance);
    has_more = has_more || distance > lag;
  }
  std::ranges::stable_sort(launches, {}, &decltype(launches)::value_type::second);
  for (size_t step = 0; step < distances.size(); ++step)
    has_other_node = has_other_node || (distances[step] == 0 && graph.progress->steps[step].place == 0);
}

bool Suspects::is_certain() const {
  return !launches.empty() && forgotten == 0 && !may_lag &&
         std::all_of(launches.begin(), launches.end(), [&](const Suspect& each) {
           return each.launch.kernel == launches.front().launch.kernel &&
                  each.launch.stack == launches.front().launch.stack;
         });
}

Suspects find_suspects(std::span<const StreamLog* const> streams) {
  std::vector<BusyStream> busy;
  for (const StreamLog* stream : streams) {
    StreamLog::Pending pending = stream->pending();
    if (!pending.candidates.empty()) busy.push_back({stream, std::move(pending)});
  }

  Suspects suspects;
  std::vector<const Submission*> running;
  for (const BusyStream& stream : busy) {
    if (std::ranges::any_of(busy, [&](const BusyStream& other) { return waits_for(stream, other); }) ||
        (stream.pending.forgotten == 0 && std::ranges::all_of(stream.pending.candidates, is_a_wait))) {
      continue;
    }
    ++suspects.streams;
    suspects.forgotten += stream.pending.forgotten;
    if (!stream.first().marked) (stream.pending.has_marks ? suspects.shares_marks : suspects.unmarked) = true;
    for (const Submission& submission : stream.pending.candidates) {
      if (!is_a_wait(submission)) running.push_back(&submission);
    }
  }
  std::stable_sort(running.begin(), running.end(), [](auto* a, auto* b) { return a->order < b->order; });

  std::unordered_map<uint64_t, size_t> seen;
  const auto add = [&](Suspect suspect, ScopeId scope) {
    suspect.launch.scope = scope;
    const auto [place, is_new] = seen.try_emplace(identity_of(suspect.launch), suspects.launches.size());
    if (is_new) suspects.launches.push_back(std::move(suspect));
    // Nothing tells equal launches in two scopes apart.
    if (ScopeId& kept = suspects.launches[place->second].launch.scope; kept != scope) kept = ScopeId::none;
  };
  for (const Submission* submission : running) {
    if (!submission->graph) {
      add({submission->launch, submission->frees}, submission->launch.scope);
      continue;
    }
    const Graph& graph = *submission->graph;
    const bool is_in_line = graph.progress && graph.progress->placing == GraphProgress::Placing::in_line;
    const RunningNodes nodes(graph, is_in_line ? 0 : longest_lag);
    for (const auto& [launch, distance] : nodes.launches)
      add({*launch, submission->frees, submission->launch.stack, true, distance}, submission->launch.scope);
    suspects.forgotten += graph.has_unseen_kernels ? 1 : 0;
    suspects.may_lag = suspects.may_lag || (nodes.has_more && !is_in_line);
    suspects.is_past_waiting = suspects.is_past_waiting || is_in_line || !graph.unmarked_because.empty();
    if (!graph.unmarked_because.empty()) suspects.graph_unmarked_because = graph.unmarked_because;
  }
  return suspects;
}

}  // namespace cudawatch
