#include "shim/track/streams.h"

namespace cudawatch {
namespace {

bool is_switched_on(const char* variable) {
  const char* value = getenv(variable);
  return value != nullptr && value[0] == '1';
}

bool relies_on_waits(const LiveContext& context) { return context.has_unmarked_work.load(std::memory_order_relaxed); }

void finish(const StreamRef& place, uint64_t sequence, event::Synchronize& wait) {
  if (relies_on_waits(*place.context)) place.stream->log.finish_up_to(sequence);
  wait.waited_in = place.context->serial;
}

}  // namespace

Streams::Streams(Model& model, Registry& registry)
    : model_(model), registry_(registry), launches_block_(is_switched_on("CUDA_LAUNCH_BLOCKING")) {}

void Streams::after(Call& call, const event::CreateStream& create) {
  if (!call.succeeded()) return;
  const CUstream stream = *static_cast<const CUstream*>(create.created);
  registry_.remove(stream);
  if (const ContextRef context = call.context_of(stream)) {
    registry_.find_or_add(stream, context, create.is_blocking ? StreamKind::blocking : StreamKind::non_blocking);
  }
}

void Streams::before(Call&, event::Enqueue& submit) {
  // Without a mark, nothing would show that a wait is over.
  if (submit.runs && submit.work->wait.obstacle != Obstacle::none) submit.runs = submit.work->marked;
  if (!submit.runs) return;
  LiveContext& context = *submit.place->context;
  Submission& work = *submit.work;
  work.order = context.submissions.fetch_add(1, std::memory_order_relaxed) + 1;
  work.frees = model_.memory.frees();
  if (!work.marked && !relies_on_waits(context)) context.has_unmarked_work = true;
  submit.sequence = submit.place->stream->log.push(work);
}

void Streams::after(Call& call, event::Enqueue& submit) {
  submit.accepted = call.succeeded();
  if (!submit.runs) return;
  StreamLog& log = submit.place->stream->log;
  if (call.succeeded()) {
    if (launches_block_) log.finish_up_to(submit.sequence);
    return;
  }
  // A launch that blocks returns its own fault. Any other returns an earlier one, and never runs.
  submit.accepted = launches_block_ && is_fatal(call.result()) && !submit.place->context->faulted;
  if (!submit.accepted) log.refuse(submit.sequence);
}

Streams::Position Streams::position_of(Call& call, CUstream stream) {
  const StreamRef& place = call.place(stream);
  return place.stream != nullptr ? Position{&place, place.stream->log.last()} : Position();
}

Streams::Recorded Streams::before(Call& call, const event::Record& record) {
  const StreamRef& place = call.place(record.stream);
  return place.stream != nullptr ? Recorded({place, place.stream->log.end()}) : std::nullopt;
}

void Streams::after(Call& call, const event::Record& record, Recorded recorded) {
  if (!recorded || !call.succeeded()) return;
  // An event in a capture stands for no work that is running.
  if (Captures::contains(record.stream)) return registry_.remove(record.event);
  registry_.record(record.event, std::move(*recorded));
}

Streams::Position Streams::before(Call& call, const event::Copy& copy) {
  if (copy.blocks == event::Blocks::no) return {};
  Position position = position_of(call, copy.stream);
  if (copy.blocks == event::Blocks::maybe) position.sequence = 0;
  return position;
}

void Streams::after(Call& call, event::Synchronize& wait, Position position) {
  if (position.place != nullptr && call.succeeded()) finish(*position.place, position.sequence, wait);
}

Streams::Recorded Streams::before(Call& call, event::Wait& wait) {
  before(call, static_cast<event::Enqueue&>(wait));
  return registry_.find(wait.event);
}

void Streams::after(Call& call, event::Wait& wait, Recorded recorded) {
  after(call, static_cast<event::Enqueue&>(wait));
  if (!recorded || !call.succeeded()) return;
  const StreamRef& place = call.place(wait.stream);
  if (place.stream != nullptr && !Captures::contains(wait.stream)) place.stream->log.wait_for(recorded->at);
}

void Streams::after(Call& call, event::SynchronizeEvent& wait, Recorded recorded) {
  if (recorded && call.succeeded()) finish(recorded->where, recorded->at.point.sequence, wait);
}

Streams::Everything Streams::before(Call& call, const event::SynchronizeContext& wait) {
  Everything everything;
  if (wait.handle != nullptr) {
    everything.context = registry_.find(wait.handle);
  } else if (LiveContext* current = call.known_context()) {
    everything.context = current->shared_from_this();
  }
  if (everything.context && relies_on_waits(*everything.context))
    everything.positions = everything.context->positions();
  return everything;
}

void Streams::after(Call& call, event::SynchronizeContext& wait, const Everything& everything) {
  if (!call.succeeded()) return;
  for (const auto& [stream, sequence] : everything.positions) stream->log.finish_up_to(sequence);
  if (everything.context) wait.waited_in = everything.context->serial;
}

}  // namespace cudawatch
