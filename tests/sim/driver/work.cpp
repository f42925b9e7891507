// The device's side of streams. Work that takes no time and waits for nothing is done during the call; the rest is
// done by a thread, which also runs host functions.
#include <pthread.h>

#include <csignal>
#include <thread>

#include "tests/sim/driver/state.h"

namespace sim {
namespace {

// Lets go of the driver's lock, which the caller holds, until something has made progress or `deadline` passes.
void pause(std::optional<Clock::time_point> deadline = {}) {
  std::unique_lock lock(driver().mutex, std::adopt_lock);
  if (deadline) {
    driver().progress.wait_until(lock, *deadline);
  } else {
    driver().progress.wait(lock);
  }
  lock.release();
}

void finish(Stream& stream, const Work& work) {
  if (work.fault) return raise_fault(*stream.context, work.fault);
  if (work.host_function) {
    driver().mutex.unlock();
    work.host_function();
    driver().mutex.lock();
  }
  if (work.effect) work.effect();
  ++stream.completed;
}

// Returns false if the first item of the queue has to wait.
bool advance(Stream& stream) {
  if (stream.context->fault) {
    stream.queue.clear();
    return true;
  }
  const Work& work = stream.queue.front();
  if (!is_reached(work.wait_for)) return false;
  if (!stream.busy_until) stream.busy_until = Clock::now() + work.busy;
  if (Clock::now() < *stream.busy_until) return false;
  if (work.is_released && !work.is_released()) {
    stream.busy_until = Clock::now() + std::chrono::milliseconds(1);
    return false;
  }
  stream.busy_until.reset();
  finish(stream, work);
  stream.queue.pop_front();
  return true;
}

[[noreturn]] void run_device() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  this_thread().in_host_function = true;
  driver().mutex.lock();
  for (;;) {
    bool advanced = false;
    std::optional<Clock::time_point> deadline;
    // A copy, since the list may change while a host function runs.
    for (const Ref<Stream>& stream : std::vector(driver().busy_streams)) {
      while (!stream->queue.empty() && advance(*stream)) advanced = true;
      if (stream->queue.empty()) {
        std::erase(driver().busy_streams, stream);
      } else if (stream->busy_until && (!deadline || stream->busy_until < deadline)) {
        deadline = stream->busy_until;
      }
    }
    if (advanced) {
      driver().progress.notify_all();
    } else {
      pause(deadline);
    }
  }
}

void enqueue(const Ref<Stream>& stream, Work work) {
  ++stream->submitted;
  if (stream->context->fault) return;
  if (stream->queue.empty() && is_reached(work.wait_for) && work.busy.count() == 0 && !work.host_function &&
      !work.is_released) {
    return finish(*stream, work);
  }
  static std::once_flag started;
  std::call_once(started, [] { std::thread(run_device).detach(); });
  if (stream->queue.empty()) driver().busy_streams.push_back(stream);
  stream->queue.push_back(std::move(work));
  driver().progress.notify_all();
}

// The legacy stream waits for every blocking stream of its context, and they wait for it.
void add_implicit_waits(const Ref<Stream>& stream) {
  if (!stream->is_blocking()) return;
  for (const Ref<Stream>& other : std::vector(driver().busy_streams)) {
    if (other->context == stream->context && other->is_blocking() && other->is_legacy() != stream->is_legacy()) {
      enqueue(stream, {.wait_for = {other, other->submitted}});
    }
  }
}

}  // namespace

Ref<Stream> make_stream(const Ref<Context>& context, unsigned flags) {
  return std::make_shared<Stream>(Stream{.context = context, .id = ++driver().last_id, .flags = flags});
}

Ref<Stream> stream_at(CUstream handle) {
  if (!handle) handle = this_thread().per_thread_stream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle == CU_STREAM_LEGACY) return current_context()->legacy_stream;
  if (handle == CU_STREAM_PER_THREAD) {
    const Ref<Context> context = current_context();
    Ref<Stream>& stream = context->thread_streams[this_thread().id];
    if (!stream) stream = make_stream(context, CU_STREAM_DEFAULT);
    return stream;
  }
  Ref<Stream> stream = driver().streams.at(handle);
  require_usable(*stream->context);
  return stream;
}

void submit(const Ref<Stream>& stream, Work work, CUgraphNodeType type) {
  if (stream->capture) return add_to_capture(*stream, std::make_shared<Node>(Node{type, std::move(work)}));
  forbid_legacy_stream_during_capture(*stream);
  add_implicit_waits(stream);
  enqueue(stream, std::move(work));
}

Position end_of(const Ref<Stream>& stream) {
  if (stream->is_legacy()) add_implicit_waits(stream);
  return {stream, stream->submitted};
}

bool is_reached(const Position& position) {
  return !position.stream || position.stream->completed >= position.count || position.stream->context->fault;
}

void wait_for(const Position& position) {
  while (!is_reached(position)) pause();
  if (position.stream) report_fault(*position.stream->context);
}

void drain(const Context& context) {
  const auto& busy = driver().busy_streams;
  const auto is_inside = [&](const Ref<Stream>& stream) { return stream->context.get() == &context; };
  while (std::any_of(busy.begin(), busy.end(), is_inside)) pause();
}

void raise_fault(Context& context, CUresult fault) {
  dump_core_if_enabled();
  context.fault = fault;
  context.device->faulted = true;
  context.fault_time = Clock::now();
  driver().progress.notify_all();
}

void report_fault(Context& context) {
  context.fault_known = context.fault != CUDA_SUCCESS;
  require(!context.fault_known, context.fault);
}

}  // namespace sim
