#include "shim/blame/hangs.h"

namespace cudawatch {
namespace {

using Stage = rules::Hang::Stage;

// Work may have begun just after one look, and ended just before another.
constexpr uint64_t unseen_ns = 2 * std::chrono::nanoseconds(Hangs::interval).count();

// A kernel is compared with its own launches, and a graph with those from its line.
uint64_t key_of(const Submission& work) {
  return work.launch.kernel != nullptr ? hash_of(work.launch.kernel->id) : hash_of(0, work.launch.stack);
}

template <class Visit>
void for_each_launch(const Submission& work, Visit visit) {
  if (work.launch.kernel != nullptr) visit(work.launch);
  if (!work.graph) return;
  for (const Graph::Node& node : work.graph->nodes) {
    if (node.enabled) visit(node.launch);
  }
}

// Progress cannot be seen among launches that share a mark, so they get more time: --hang-after for each eight.
uint64_t patience_for(const StreamLog::Pending& pending) {
  constexpr uint64_t launches_in_one_turn = 8, most_turns = 10;
  uint64_t launches = 0;
  for (const Submission& work : pending.candidates)
    launches += work.graph ? RunningNodes(*work.graph, 0).launches.size() : 1;
  return std::clamp<uint64_t>((launches + launches_in_one_turn - 1) / launches_in_one_turn, 1, most_turns);
}

uint64_t place_in_graph(const StreamLog::Pending& pending) {
  const Graph* graph = pending.candidates.empty() ? nullptr : pending.candidates.front().graph.get();
  return graph != nullptr && graph->progress ? graph->progress->position() : 0;
}

template <class Item>
Item take_last(std::vector<Item>& items) {
  Item last = items.back();
  items.pop_back();
  return last;
}

void show(StreamRecord& record, StreamState state, const BusyStream& busy, uint64_t stood_ns) {
  const Submission& work = busy.first();
  record.state = state;
  record.kernel = work.launch.kernel != nullptr ? work.launch.kernel->id : KernelId::none;
  record.obstacle = work.wait.obstacle;
  record.stack = work.launch.stack;
  record.is_collective = rules::is_collective(work) ? 1 : 0;
  record.running_ns = stood_ns;
  record.unfinished = busy.pending.unfinished;
}

}  // namespace

void Hangs::on(const event::ContextOpened& opened) {
  WatchedContext context{opened.context.shared_from_this(), Residency(opened.context.device)};
  const std::lock_guard lock(mutex_);
  contexts_.push_back(std::move(context));
}

void Hangs::on(const event::ContextClosed& closed) {
  const std::lock_guard lock(mutex_);
  for (WatchedContext& context : contexts_)
    context.is_closed = context.is_closed || context.live.get() == &closed.context;
}

Hangs::WatchedStream& Hangs::watch(const LiveContext& context, const Stream& stream) {
  const auto [entry, is_new] = streams_.try_emplace(&stream.log);
  if (!is_new) return entry->second;
  if (spare_records_.empty() && records_++ < caps::listed_streams)
    spare_records_.push_back(model_.journal.add(StreamRecord()));
  if (!spare_records_.empty()) {
    entry->second.record = take_last(spare_records_);
    *entry->second.record = {context.model.id, stream.number, StreamState::idle,
                             stream.log.kind == StreamKind::legacy ? 1U : 0U};
  }
  return entry->second;
}

// The draft goes last, so that a kill meanwhile loses nothing.
void Hangs::move_on(WatchedStream& stream, bool has_finished) {
  if (has_finished && stream.stood_ns > 0)
    longest_ns_[stream.work_key] = std::max(longest_ns_[stream.work_key], stream.stood_ns);
  if (stream.draft != nullptr) {
    if (stream.hang.stage == Stage::overdue) {
      if (has_finished) stream.hang.stage = Stage::finished;
      stream.hang.lasted_ns = stream.stood_ns;
      const Finding finding = rules::hang(stream.hang, rerun_, model_.memory, model_.stacks);
      const FindingLog::Handle handle = model_.findings.report_unannounced(finding);
      if (model_.findings.count_of(handle) > 1) model_.findings.revise(handle, finding);
    }
    FindingLog::clear_draft(*stream.draft);
    spare_drafts_.push_back(std::exchange(stream.draft, nullptr));
    stream.hang = {};
    threads_.follows_polls = --drafts_ > 0;
  }
  if (stream.record != nullptr) stream.record->state = StreamState::idle;
  stream.sequence = stream.stood_ns = 0;
}

void Hangs::forget_finished() {
  if (drafts_.load(std::memory_order_relaxed) == 0) return;
  const std::lock_guard lock(mutex_);
  for (auto& [log, stream] : streams_) {
    if (stream.draft != nullptr && log->has_finished(stream.sequence)) move_on(stream, true);
  }
}

std::vector<Hangs::Busy> Hangs::find_busy() {
  for (auto& [log, stream] : streams_) {
    if (stream.sequence != 0 && log->has_finished(stream.sequence)) move_on(stream, true);
  }
  std::erase_if(contexts_, [&](const WatchedContext& context) {
    LiveContext& live = *context.live;
    if (!live.destroyed && !live.faulted && !(context.is_closed && live.suspects().launches.empty())) return false;
    for (const auto& position : live.positions()) {
      auto ended = streams_.extract(&position.first->log);
      if (!ended) continue;
      // It stood still because of the fault, which has its own finding.
      if (live.faulted) ended.mapped().hang.stage = Stage::stuck;
      move_on(ended.mapped(), false);
      if (ended.mapped().record != nullptr) spare_records_.push_back(ended.mapped().record);
    }
    return true;
  });

  std::vector<Busy> busy;
  for (const WatchedContext& context : contexts_) {
    for (const auto& position : context.live->positions()) {
      WatchedStream& watched = watch(*context.live, *position.first);
      StreamLog::Pending pending = position.first->log.pending();
      // It may have finished just now, or have been refused.
      const uint64_t place = place_in_graph(pending);
      if (std::exchange(watched.place_in_graph, place) != place || watched.sequence != pending.first_sequence) {
        if (watched.sequence != 0) move_on(watched, true);
      }
      if (!pending.candidates.empty()) busy.push_back({{&position.first->log, std::move(pending)}, &context, &watched});
    }
  }
  for (Busy& waiter : busy) {
    const auto other = std::ranges::find_if(busy, [&](const Busy& each) { return is_held_up_by(waiter, each); });
    if (other != busy.end()) waiter.behind = &*other;
  }
  return busy;
}

bool Hangs::is_held_up_by(const Busy& waiter, const Busy& other) {
  if (waiter.awaits_event_of(other)) return true;
  if (waiter.context != other.context) return false;
  const uint64_t room = other.context->residency.most_blocks(other.first().launch);
  const bool has_no_room = room != 0 && other.first().launch.shape.grid.volume() >= room &&
                           other.watched->stood_ns > 0 && other.first().order < waiter.first().order &&
                           waiter.first().wait.obstacle == Obstacle::none;
  return has_no_room || waiter.implicitly_follows(other);
}

void Hangs::describe_once(const Busy& stuck, const std::vector<Busy>& all) {
  rules::Hang& hang = stuck.watched->hang;
  const Submission& work = stuck.first();
  const Launch& launch = work.launch;
  hang.is_dumped = is_dumped_;
  hang.context = stuck.context->live->model.id;
  hang.earlier_longest_ns = longest_ns_[key_of(work)] + unseen_ns;
  if (work.wait.obstacle == Obstacle::host_callback) hang.callback = stacks_.add({work.wait.address + 1});

  // The counts include what is unfinished, unless its launch has not returned.
  uint64_t same = 0, same_shape = 0;
  for (const Busy& each : launches_wait_ ? std::span<const Busy>() : all) {
    for (const Submission& unfinished : each.stream->unfinished()) {
      same += work.graph && unfinished.graph == work.graph ? 1 : 0;
      for_each_launch(unfinished, [&](const Launch& other) {
        same += other.kernel == launch.kernel ? 1 : 0;
        same_shape += other.kernel == launch.kernel && other.shape == launch.shape ? 1 : 0;
      });
    }
  }
  const auto others = [](uint64_t& count, uint64_t unfinished) {
    return std::max(load_relaxed(count), unfinished) - unfinished;
  };
  if (work.graph) hang.earlier_launches = others(work.graph->replays, same);
  if (launch.kernel == nullptr) return;
  hang.earlier_launches = others(launch.kernel->record->launches, same);
  ConfigurationRecord* shape = model_.kernels.configuration(*launch.kernel, launch.shape, launch.stack);
  if (shape == nullptr || others(shape->launches, same_shape) == 0)
    hang.resident_blocks = stuck.context->residency.most_blocks(launch);
}

void Hangs::write_draft(const Busy& stuck, const std::vector<Busy>& all, const std::vector<ThreadRecord>& threads) {
  WatchedStream& stream = *stuck.watched;
  if (stream.draft == nullptr) {
    if (drafts_ == caps::hangs_at_once) return;
    stream.draft = spare_drafts_.empty() ? model_.findings.new_draft() : take_last(spare_drafts_);
    threads_.follows_polls = ++drafts_ > 0;
    describe_once(stuck, all);
  }
  rules::Hang& hang = stream.hang;
  const Stage stage = stream.stood_ns >= hang_after_ns_ * patience_for(stuck.pending) ? Stage::overdue : Stage::stuck;
  // A kernel may run for days on purpose.
  if (stage == hang.stage && stream.stood_ns - hang.lasted_ns < hang.lasted_ns / 100) return;
  hang.stage = stage;
  hang.lasted_ns = stream.stood_ns;
  hang.stuck = stuck.pending.candidates;
  hang.nodes = stuck.first().graph ? std::optional(RunningNodes(*stuck.first().graph, 0)) : std::nullopt;
  hang.is_collective = std::ranges::any_of(hang.stuck, rules::is_collective);
  hang.waiting_in_stream = stuck.pending.unfinished - hang.stuck.size();
  hang.threads = threads;
  hang.queued_streams.clear();
  hang.releasers.clear();
  const StreamWait& wait = stuck.first().wait;
  const std::optional<Buffer> awaited =
      wait.obstacle == Obstacle::value ? model_.memory.live_at(wait.address) : std::nullopt;
  for (const Busy& each : all) {
    const Busy* root = &each;
    for (size_t hops = 0; root->behind != nullptr && hops < all.size(); ++hops) root = root->behind;
    if (root != &stuck) continue;
    if (&each != &stuck) hang.queued_streams.push_back(each.first());
    if (!awaited) continue;
    for (const Submission& work : each.stream->unfinished()) {
      for_each_launch(work, [&](const Launch& launch) {
        for_each_word(launch, [&](size_t, bool, uint64_t word) {
          if (word == wait.address && hang.releasers.empty()) hang.releasers.push_back(launch);
        });
      });
    }
  }
  const Finding finding = rules::hang(hang, rerun_, model_.memory, model_.stacks);
  model_.findings.write_draft(*stream.draft, finding);
  if (stage == Stage::overdue) model_.findings.announce_once(finding);
}

Hangs::Sight Hangs::look(uint64_t elapsed_ns) {
  const std::lock_guard lock(mutex_);
  const uint64_t least_ns = std::min(rules::least_hang_ns, hang_after_ns_);
  const std::vector<ThreadRecord> threads = threads_.survey(model_.journal.touch(), least_ns / 2);
  const bool host_waits = std::ranges::any_of(threads, &ThreadRecord::is_inside);
  const std::vector<Busy> busy = find_busy();
  bool is_overdue = false;
  for (const Busy& each : busy) {
    WatchedStream& stream = *each.watched;
    const bool is_known =
        each.pending.forgotten == 0 && (each.pending.candidates.back().marked || (launches_wait_ && host_waits));
    const StreamState state = each.behind != nullptr ? StreamState::queued
                              : is_known             ? StreamState::running
                                                     : StreamState::unknown;
    const bool has_stood = std::exchange(stream.sequence, each.pending.first_sequence) != 0;
    stream.work_key = key_of(each.first());
    if (has_stood && state == StreamState::running && (host_waits || !is_exiting_)) stream.stood_ns += elapsed_ns;
    if (stream.record != nullptr) show(*stream.record, state, each, stream.stood_ns);
    if (state != StreamState::running || stream.stood_ns < least_ns) continue;
    write_draft(each, busy, threads);
    is_overdue = is_overdue || stream.hang.stage == Stage::overdue;
  }
  return {is_overdue, host_waits};
}

}  // namespace cudawatch
