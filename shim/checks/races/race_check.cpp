#include "shim/checks/races/race_check.h"

namespace cudawatch {
namespace {

using Timing = RaceState::Timing;

// An op's tensors are all known only when it returns, but it stands where its first kernel does: a wait inside the op
// covers that.
struct OpInProgress {
  RaceState::Begun begun;
  StreamRef place;
};

}  // namespace

RaceCheck::Begun RaceCheck::before(Call& call, const event::Launch& launch) {
  if (!launch.runs) return {};
  if (launch.op != nullptr) {
    OpInProgress& op = call.thread.get<OpInProgress>();
    if (op.begun.work) return {};
    op = {state_.begin(call, launch.stream, launch.op->name, launch.op->launch), *launch.place};
    op.begun.place = &op.place;
    return {};
  }
  Begun begun = state_.begin(call, launch.stream, {}, launch.work->launch);
  state_.add(call, begun, reader_.of(launch.work->launch), Timing::before_a_kernel);
  return begun;
}

// One that spans devices has waits of its own between its steps. Its copies have been checked.
void RaceCheck::after(Call& call, const event::EndOp& end) {
  OpInProgress& op = call.thread.get<OpInProgress>();
  if (op.begun.work && !end.op.has_other_devices) state_.add(call, op.begun, reader_.of(end.op), Timing::afterwards);
  state_.end(call, std::move(op.begun));
  op = {};
}

RaceCheck::Begun RaceCheck::before(Call& call, const event::LaunchGraph& launch) {
  if (!launch.runs) return {};
  const bool has_outside_order = launch.work->graph->has_outside_order;
  state_.check_sources(call);
  if (has_outside_order) state_.excuse_all(call);
  Begun begun = state_.begin(call, launch.stream, call.api(), launch.work->launch);
  if (!begun.work) return {};
  state_.note_unseen_writes(*begun.work);
  state_.add(call, begun, reader_.of(launch.work->graph, launch.follows_frees), Timing::before_other_work);
  if (has_outside_order) state_.excuse_all(call);
  return begun;
}

RaceCheck::Begun RaceCheck::begin_copy(Call& call, const event::Copy& copy) {
  if (Captures::contains(copy.stream)) return {};
  return state_.begin(call, copy.stream, copy.op != nullptr ? copy.op->name : call.api(), {.stack = call.stack()});
}

// A copy between devices that is not asynchronous takes turns with all work on both.
RaceCheck::Begun RaceCheck::before(Call& call, const event::Copy& copy) {
  Begun begun = begin_copy(call, copy);
  if (!contains(call.symbol(), "Async") && reader_.joins_devices(copy)) state_.excuse_all(call);
  state_.add(call, begun, reader_.of(copy), Timing::before_other_work);
  return begun;
}

void RaceCheck::after(Call& call, const event::Copy& copy, Begun begun) {
  if (!begun.work) return;
  const OrderedPoint at = begun.work->at;
  state_.end(call, std::move(begun));
  if (call.succeeded() && reader_.blocks(copy)) state_.finish(call, {&at, 1});
}

RaceCheck::Begun RaceCheck::before(Call& call, const event::CopyBatch& batch) {
  if (batch.copies.empty()) return {};
  Begun begun = begin_copy(call, batch.copies.front());
  UseReader::Uses uses;
  for (const event::Copy& copy : batch.copies) std::ranges::move(reader_.of(copy).list, std::back_inserter(uses.list));
  state_.add(call, begun, std::move(uses), Timing::before_other_work);
  return begun;
}

// A free without a stream waits for the device.
RaceCheck::Freeing RaceCheck::before(Call& call, const event::Free& free) {
  if (!free.released) return {};
  if (!free.stream) {
    state_.check_sources(call);
    probing_.wait_for_readers();
    const LiveContext* context = call.known_context();
    return {.reach = context != nullptr ? state_.reach_of(*context) : Reach()};
  }
  const Buffer buffer = probing_.model.memory.freed_at(free.pointer).value_or(Buffer());
  if (is_on_host(buffer.kind)) state_.check_sources(call);
  Begun begun = state_.begin(call, *free.stream, call.api(), {.stack = call.stack()});
  if (buffer.bytes != 0 && !is_nvidia_library(buffer.owner)) {
    const Use use{.access = Use::Access::frees, .bytes = {buffer.address, buffer.bytes}, .buffer = buffer};
    state_.add(call, begun, {{use}}, Timing::before_other_work);
  }
  return {std::move(begun)};
}

void RaceCheck::after(Call& call, const event::Free&, Freeing freeing) {
  state_.end(call, std::move(freeing.begun));
  if (call.succeeded() && !freeing.reach.empty()) state_.finish(call, freeing.reach);
}

void RaceCheck::after(Call& call, const event::Allocate& allocate) {
  const NewAllocation& made = allocate.made;
  if (call.succeeded() && allocate.counted_in != nullptr && !made.is_handle)
    state_.forget(made.address, made.address + made.bytes);
  // Loading can wait for the device, which is likeliest to be idle now.
  if (allocate.made_device_buffer() && allocate.context != nullptr) state_.snapshots_in(call, *allocate.context);
}

void RaceCheck::after(Call& call, const event::Map& map) {
  if (call.succeeded()) state_.forget(map.address, map.address + map.bytes);
}

// The legacy stream's implicit waits must be in the clock that the event takes.
void RaceCheck::before(Call& call, const event::Record& record) {
  if (!Captures::contains(record.stream)) state_.reach_of(call.place(record.stream));
}

// Only a wait for another process's event takes a place in the stream's log.
void RaceCheck::before(Call& call, const event::Wait& wait) {
  if (Captures::contains(wait.stream)) return;
  state_.reach_of(call.place(wait.stream));
  if (wait.runs) state_.excuse_all(call);
}

void RaceCheck::before(Call& call, const event::Hold& hold) {
  if (hold.runs) state_.note_hold(call, *hold.place, hold.wait.obstacle);
}

// PyTorch sets up a graph's random numbers in the stream that it is about to capture, and sets them again for each
// replay without waiting for that.
void RaceCheck::before(Call& call, const event::BeginCapture& begin) {
  if (probing_.model.stacks.origin(call.stack()).framework == Library::pytorch)
    state_.excuse(state_.reach_of(call.place(begin.stream)));
}

RaceCheck::Reach RaceCheck::before(Call& call, const event::SynchronizeStream& wait) {
  return state_.reach_of(call.place(wait.stream));
}

RaceCheck::Reach RaceCheck::before(Call& call, const event::SynchronizeContext& wait) {
  const ContextRef named = wait.handle != nullptr ? probing_.registry.find(wait.handle) : nullptr;
  const LiveContext* context = wait.handle != nullptr ? named.get() : call.known_context();
  return context != nullptr ? state_.reach_of(*context) : Reach();
}

RaceCheck::Reach RaceCheck::before(Call&, const event::SynchronizeEvent& wait) {
  const std::optional<Registry::Recorded> recorded = probing_.registry.find(wait.event);
  return recorded ? Reach{recorded->at} : Reach();
}

void RaceCheck::after(Call& call, const event::Synchronize&, const Reach& reach) {
  if (call.succeeded()) state_.finish(call, reach);
}

}  // namespace cudawatch
