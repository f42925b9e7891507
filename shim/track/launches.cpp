#include "shim/track/launches.h"

#include "shim/platform/callback_switches.h"
#include "shim/platform/errors.h"

namespace cudawatch {

void locate(Call& call, event::Enqueue& submit, Captures& captures) {
  const StreamRef& place = call.place(submit.stream);
  if (place.stream == nullptr) return;
  submit.place = &place;
  submit.work = &call.thread.get<Submission>();
  submit.work->launch.stack = call.stack();
  submit.work->launch.scope = call.scope();
  submit.work->marked = false;
  submit.work->wait = {};
  submit.runs = !captures.is_capturing(call, submit.stream);
}

OrderLock take_turn(event::Enqueue& submit) {
  OrderLock turn = submit.runs ? submit.place->stream->lock_order() : OrderLock();
  submit.is_in_order = turn.owns_lock();
  return turn;
}

OrderLock Launches::before(Call& call, event::Launch& launch) {
  Thread& thread = call.thread;
  LaunchShape& shape = launch.kernel.shape;
  thread.runtime.launched = true;
  if (shape.style == LaunchStyle::plain && !are_launch_callbacks_off() && !thread.is_in_runtime_call()) {
    thread.has_launched_directly = true;
  }
  if (launch.uses_presets) {
    const LaunchShape preset = (*presets_.lock())[launch.kernel.function];
    shape.block = preset.block;
    shape.shared_bytes = preset.shared_bytes;
  }
  locate(call, launch, captures_);
  if (launch.place != nullptr) kernels_.describe(call, *launch.place->context, launch.kernel, launch.work->launch);
  return take_turn(launch);
}

void Launches::after(Call& call, const event::Launch& launch, OrderLock) {
  if (launch.place == nullptr || (launch.accepted ? !launch.runs : is_about_circumstances(call.result()))) return;
  const Launch& made = launch.work->launch;
  KernelTable::count(*made.kernel, model_.kernels.configuration(*made.kernel, made.shape, made.stack), launch.accepted);
}

OrderLock Launches::describe_wait(Call& call, event::Enqueue& enqueue, const StreamWait& wait) {
  locate(call, enqueue, captures_);
  if (enqueue.place == nullptr) return {};
  enqueue.work->launch = {.stack = call.stack(), .scope = call.scope()};
  enqueue.work->wait = wait;
  return take_turn(enqueue);
}

OrderLock Launches::before(Call& call, event::Wait& wait) {
  const bool is_foreign =
      has_foreign_events_.load(std::memory_order_relaxed) && foreign_events_.lock()->contains(wait.event);
  return is_foreign ? describe_wait(call, wait, {Obstacle::foreign_event}) : OrderLock();
}

void Launches::after(Call& call, const event::OpenForeignEvent& open) {
  if (!call.succeeded()) return;
  foreign_events_.lock()->insert(*static_cast<const CUevent*>(open.created));
  has_foreign_events_ = true;
}

void Launches::before(Call&, const event::DestroyEvent& destroy) {
  if (has_foreign_events_.load(std::memory_order_relaxed)) foreign_events_.lock()->erase(destroy.event);
}

void Launches::after(Call& call, const event::PresetLaunch& preset) {
  if (!call.succeeded()) return;
  const auto presets = presets_.lock();
  LaunchShape& shape = (*presets)[preset.function];
  shape.block = preset.block.value_or(shape.block);
  shape.shared_bytes = preset.shared_bytes.value_or(shape.shared_bytes);
}

}  // namespace cudawatch
