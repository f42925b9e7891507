// Stream capture, and the calls that break it.
#include "tests/sim/driver/state.h"

namespace sim {
namespace {

// The capture in a blocking stream that the legacy stream would have to wait for.
Capture* capture_behind(const Stream& stream) {
  if (!stream.is_legacy()) return nullptr;
  for (const Ref<Capture>& capture : driver().captures) {
    for (const Ref<Stream>& other : capture->streams) {
      if (other->context == stream.context && other->is_blocking()) return capture.get();
    }
  }
  return nullptr;
}

void invalidate(Capture& capture, CUresult code) {
  capture.invalidated = true;
  throw Failure{code};
}

void close(const Ref<Capture>& capture) {
  for (const Ref<Stream>& stream : capture->streams) {
    stream->capture = nullptr;
    stream->captured_last.clear();
  }
  std::erase(driver().captures, capture);
}

void describe_capture(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph) {
  const Ref<Stream> stream = stream_at(handle);
  require(!capture_behind(*stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  out(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  const Capture* capture = stream->capture.get();
  if (!capture) return;
  *status = capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (id) *id = capture->id;
  if (graph) *graph = driver().graphs.handle_of(capture->graph);
}

template <class Parameters>
void describe_capture_and_graph(const Parameters& p) {
  describe_capture(p.hStream, p.captureStatus_out, p.id_out, p.graph_out);
  const std::vector<CUgraphNode>& last = stream_at(p.hStream)->captured_last;
  if (p.dependencies_out) *p.dependencies_out = last.data();
  if (p.numDependencies_out) *p.numDependencies_out = last.size();
}

// Into a new graph unless one is given.
void begin_capture(CUstream handle, CUstreamCaptureMode mode, CUgraph into = nullptr) {
  const Ref<Stream> stream = stream_at(handle);
  require(!stream->is_legacy(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
  const Ref<Graph> graph = driver().graphs.at(into ? into : driver().graphs.add(Graph{}));
  stream->capture =
      std::make_shared<Capture>(Capture{++driver().last_id, this_thread().id, mode, false, graph, {stream}});
  driver().captures.push_back(stream->capture);
}

}  // namespace

void forbid_during_capture() {
  const Thread& thread = this_thread();
  if (thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const Ref<Capture>& capture : driver().captures) {
    const bool forbids = capture->thread == thread.id ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                                                      : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                                            thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (forbids) invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

void forbid_if_capturing(const Stream& stream) {
  if (stream.capture) invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void forbid_legacy_stream_during_capture(const Stream& stream) {
  if (Capture* capture = capture_behind(stream)) invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

void add_to_capture(Stream& stream, const Ref<Node>& node) {
  require(!stream.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  stream.captured_last = {add_node(*stream.capture->graph, node, stream.captured_last)};
}

void abandon_captures(const Context& context) {
  for (const Ref<Capture>& capture : std::vector(driver().captures)) {
    if (capture->streams.front()->context.get() == &context) close(capture);
  }
}

void serve(const cuThreadExchangeStreamCaptureMode_params& p) { std::swap(out(p.mode), this_thread().capture_mode); }

void serve(const cuStreamBeginCapture_v2_params& p) { begin_capture(p.hStream, p.mode); }
void serve(const cuStreamBeginCaptureToGraph_params& p) { begin_capture(p.hStream, p.mode, p.hGraph); }

void serve(const cuStreamBeginCapture_params& p) {
  serve(cuStreamBeginCapture_v2_params{p.hStream, CU_STREAM_CAPTURE_MODE_GLOBAL});
}

void serve(const cuStreamEndCapture_params& p) {
  const Ref<Stream> stream = stream_at(p.hStream);
  const Ref<Capture> capture = stream->capture;
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  require(capture->streams.front() == stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == this_thread().id,
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  out(p.phGraph) = nullptr;
  close(capture);
  if (capture->invalidated) forget_graph(capture->graph);
  require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  *p.phGraph = driver().graphs.handle_of(capture->graph);
}

void serve(const cuStreamIsCapturing_params& p) { describe_capture(p.hStream, p.captureStatus, nullptr, nullptr); }
void serve(const cuStreamGetCaptureInfo_params& p) {
  describe_capture(p.hStream, p.captureStatus_out, p.id_out, nullptr);
}
void serve(const cuStreamGetCaptureInfo_v2_params& p) { describe_capture_and_graph(p); }

void serve(const cuStreamGetCaptureInfo_v3_params& p) {
  describe_capture_and_graph(p);
  if (p.edgeData_out) *p.edgeData_out = nullptr;
}

}  // namespace sim

SIM_EXPORT void simulator_begin_capture(CUstream stream) {
  const std::lock_guard lock(sim::driver().mutex);
  sim::begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}
