// Streams, events, host functions and values written in stream order.
#include <atomic>

#include "tests/sim/driver/state.h"

namespace sim {
namespace {

Position position_to_await(CUstream handle) {
  const Ref<Stream> stream = stream_at(handle);
  forbid_if_capturing(*stream);
  forbid_legacy_stream_during_capture(*stream);
  forbid_during_capture();
  return end_of(stream);
}

Ref<Event> event_at(CUevent handle) {
  Ref<Event> event = driver().events.at(handle);
  require_usable(*event->context);
  return event;
}

Position position_to_await(CUevent handle) {
  const Ref<Event> event = event_at(handle);
  if (const Ref<Capture> capture = event->capture.lock()) {
    capture->invalidated = true;
    throw Failure{CUDA_ERROR_CAPTURED_EVENT};
  }
  forbid_during_capture();
  return event->position;
}

void query(const Position& position) {
  require(is_reached(position), CUDA_ERROR_NOT_READY);
  wait_for(position);
}

void synchronize(const Position& position) {
  wait_for(position);
  trim_pools_to_thresholds();
}

std::atomic<long> values_written = 0;

// Null once its memory has been freed.
uint32_t* word_at(CUdeviceptr address) {
  return allocation_at(address) ? reinterpret_cast<uint32_t*>(contents_at(address, sizeof(uint32_t)).data()) : nullptr;
}

}  // namespace

std::function<void()> value_write(CUdeviceptr address, uint32_t value) {
  require(allocation_at(address) && address % sizeof value == 0);
  ++values_written;
  return [address, value] {
    if (uint32_t* word = word_at(address)) std::atomic_ref(*word).store(value, std::memory_order_release);
  };
}

void serve(const cuStreamCreateWithPriority_params& p) {
  const Ref<Stream> stream = make_stream(current_context(), p.flags);
  require(p.phStream && p.flags <= CU_STREAM_NON_BLOCKING);
  stream->priority = p.priority;
  *p.phStream = driver().streams.add(stream);
  notify_resource(CUPTI_CBID_RESOURCE_STREAM_CREATED, this_thread().context(), *p.phStream);
}

void serve(const cuStreamCreate_params& p) { serve(cuStreamCreateWithPriority_params{p.phStream, p.Flags, 0}); }

void serve(const cuStreamDestroy_v2_params& p) {
  CUcontext context = driver().contexts.handle_of(stream_at(p.hStream)->context);
  notify_resource(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, context, p.hStream);
  driver().streams.remove(p.hStream);
}

void serve(const cuStreamQuery_params& p) { query(position_to_await(p.hStream)); }
void serve(const cuStreamSynchronize_params& p) { synchronize(position_to_await(p.hStream)); }

void serve(const cuStreamWriteValue32_v2_params& p) {
  const Ref<Stream> stream = stream_at(p.stream);
  submit(stream, {.effect = value_write(p.addr, p.value)}, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP);
}

void serve(const cuStreamWaitValue32_v2_params& p) {
  const Ref<Stream> stream = stream_at(p.stream);
  require(allocation_at(p.addr) && p.flags == CU_STREAM_WAIT_VALUE_GEQ);
  const auto is_released = [p] {
    uint32_t* word = word_at(p.addr);
    return word == nullptr || static_cast<int32_t>(std::atomic_ref(*word).load() - p.value) >= 0;
  };
  submit(stream, {.is_released = is_released}, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP);
}

void serve(const cuLaunchHostFunc_params& p) {
  require(p.fn != nullptr);
  submit(stream_at(p.hStream), {.host_function = [p] { p.fn(p.userData); }}, CU_GRAPH_NODE_TYPE_HOST);
}

void serve(const cuStreamAddCallback_params& p) {
  require(p.callback != nullptr);
  const Ref<Stream> stream = stream_at(p.hStream);
  forbid_if_capturing(*stream);
  submit(stream, {.host_function = [p] { p.callback(p.hStream, CUDA_SUCCESS, p.userData); }}, CU_GRAPH_NODE_TYPE_HOST);
}

void serve(const cuEventCreate_params& p) { out(p.phEvent) = driver().events.add(Event{current_context()}); }

void serve(const cuEventDestroy_v2_params& p) {
  event_at(p.hEvent);
  driver().events.remove(p.hEvent);
}

void serve(const cuEventRecord_params& p) {
  const Ref<Stream> stream = stream_at(p.hStream);
  Event& event = *event_at(p.hEvent);
  require(event.context == stream->context, CUDA_ERROR_INVALID_HANDLE);
  event.capture = stream->capture;
  event.captured_last = stream->captured_last;
  if (stream->capture) return;
  submit(stream, {}, CU_GRAPH_NODE_TYPE_EVENT_RECORD);
  event.position = end_of(stream);
  event.time = Clock::now();
}

void serve(const cuCtxRecordEvent_params& p) {
  const Ref<Stream> joined = make_stream(driver().contexts.at(p.hCtx), CU_STREAM_NON_BLOCKING);
  for (const Ref<Stream>& busy : std::vector(driver().busy_streams)) {
    if (busy->context == joined->context)
      submit(joined, {.wait_for = {busy, busy->submitted}}, CU_GRAPH_NODE_TYPE_WAIT_EVENT);
  }
  event_at(p.hEvent)->position = end_of(joined);
}

void serve(const cuEventRecordWithFlags_params& p) { serve(cuEventRecord_params{p.hEvent, p.hStream}); }

void serve(const cuStreamWaitEvent_params& p) {
  const Ref<Stream> stream = stream_at(p.hStream);
  const Ref<Event> event = event_at(p.hEvent);
  const Ref<Capture> capture = event->capture.lock();
  if (!capture) return submit(stream, {.wait_for = event->position}, CU_GRAPH_NODE_TYPE_WAIT_EVENT);
  require(!stream->capture || stream->capture == capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  require(!stream->is_legacy(), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!std::exchange(stream->capture, capture)) capture->streams.push_back(stream);
  for (const CUgraphNode node : event->captured_last) {
    if (std::ranges::count(stream->captured_last, node) == 0) stream->captured_last.push_back(node);
  }
}

void serve(const cuEventQuery_params& p) { query(position_to_await(p.hEvent)); }
void serve(const cuEventSynchronize_params& p) { synchronize(position_to_await(p.hEvent)); }

void serve(const cuEventElapsedTime_v2_params& p) {
  const Ref<Event> start = event_at(p.hStart), end = event_at(p.hEnd);
  require(start->position.stream && end->position.stream, CUDA_ERROR_INVALID_HANDLE);
  query(start->position);
  query(end->position);
  out(p.pMilliseconds) = std::chrono::duration<float, std::milli>(end->time - start->time).count();
}

}  // namespace sim

SIM_EXPORT long simulator_marks() { return sim::values_written; }
