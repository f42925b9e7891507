#include "shim/track/call.h"

#include "shim/platform/callback_switches.h"
#include "shim/platform/errors.h"
#include "shim/track/tracker.h"

namespace cudawatch {
namespace {

const StreamRef nowhere;

// The per-thread stream of each context.
struct OwnStreams {
  ~OwnStreams() {
    for (const StreamRef& own : streams) own.context->retire(*own.stream);
  }

  std::vector<StreamRef> streams;
};

}  // namespace

Call::Call(Tracker& tracker, Thread& caller, std::string_view symbol, std::optional<CUresult> result, const void* entry)
    : thread(caller),
      frame(entry),
      tracker_(tracker),
      scopes_(tracker.scopes),
      cache_(tracker.registry.cache_of(caller)),
      symbol_(symbol),
      result_(result.value_or(CUDA_ERROR_UNKNOWN)),
      has_result_(result.has_value()),
      is_wrapped_(!result) {}

StackId Call::find_stack() { return stack_.emplace(tracker_.stacks.current(thread, frame)); }

bool Call::is_probably_a_runtime_launch() const {
  return !thread.is_in_runtime_call() && plain_name(symbol_) == "cuLaunchKernel" && are_launch_callbacks_off() &&
         !thread.has_launched_directly;
}

std::string_view Call::api() const {
  if (is_probably_a_runtime_launch()) return "cudaLaunchKernel";
  return plain_name(thread.is_in_runtime_call() ? thread.runtime.name : symbol_);
}

FailedCall Call::failure() {
  return {api(), result_, error_name(result_), stack(), std::string(thread.driver_sentence.words())};
}

void Call::set_explained() {
  is_explained_ = true;
  thread.runtime.explained = true;
}

FindingLog::Handle Call::explain(Finding finding) {
  set_explained();
  if (const LiveContext* current = known_context(); current != nullptr && finding.context == ContextId::none) {
    finding.context = current->model.id;
  }
  // Running out of memory breaks no capture, and may yet turn into a note.
  const bool is_error = finding.severity == Severity::error && finding.rule != Rule::out_of_memory;
  const FindingLog::Handle handle = tracker_.model.findings.report(std::move(finding));
  // Most errors invalidate the thread's own capture, and what then fails follows from this.
  const std::optional<Captures::Capture> capture = tracker_.captures.nearest(thread);
  if (capture && is_error && (capture->thread == &thread || is_capture_error(result_))) {
    tracker_.captures.break_with(capture->stack, handle);
  }
  return handle;
}

void Call::fold_into(FindingLog::Handle cause) {
  if (!thread.is_in_runtime_call() || !thread.runtime.explained) tracker_.model.findings.fold_later_error(cause);
  set_explained();
}

LiveContext* Call::known_context() {
  const CUcontext handle = current_context();
  ContextRef& cached = cache_.context;
  if (!cached || cached->handle != handle) cached = handle != nullptr ? tracker_.registry.find(handle) : nullptr;
  return cached.get();
}

LiveContext* Call::context() {
  if (LiveContext* known = known_context()) return known;
  if (const CUcontext handle = current_context()) cache_.context = tracker_.contexts.adopt(handle, is_wrapped_);
  return cache_.context.get();
}

ContextRef Call::context_of(CUstream stream) {
  CUcontext owner = nullptr;
  CUgreenCtx green = nullptr;
  const bool is_known = driver.cuStreamGetCtx_v2(stream, &owner, &green) == CUDA_SUCCESS && owner != nullptr;
  // A green context that is current has a record of its own.
  if (!is_known || owner == current_context() || reinterpret_cast<CUcontext>(green) == current_context()) {
    if (context() != nullptr || !is_known) return cache_.context;
  }
  if (ContextRef known = tracker_.registry.find(owner)) return known;
  const InContext current(owner);
  return current ? tracker_.contexts.adopt(owner, is_wrapped_) : nullptr;
}

const StreamRef& Call::place(CUstream stream) {
  if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
    auto& [handle, known] = cache_.streams[hash_of(number_of(stream)) % cache_.streams.size()];
    if (handle == stream) return known;
    StreamRef found = tracker_.registry.find(stream);
    if (found.stream == nullptr) {
      const ContextRef owner = context_of(stream);
      if (!owner) return nowhere;
      // Nothing is assumed of the order between a stream that was created unseen and any other.
      found = tracker_.registry.find_or_add(stream, owner, StreamKind::non_blocking);
    }
    handle = stream;
    return known = std::move(found);
  }

  LiveContext* current = context();
  if (current == nullptr) return nowhere;
  if (stream == CU_STREAM_LEGACY) {
    StreamRef& legacy = cache_.legacy_stream;
    if (legacy.context.get() != current) legacy = {cache_.context, &current->legacy_stream()};
    return legacy;
  }
  std::vector<StreamRef>& own_streams = thread.get<OwnStreams>().streams;
  for (const StreamRef& own : own_streams) {
    if (own.context.get() == current) return own;
  }
  std::erase_if(own_streams, [](const StreamRef& own) { return own.context->destroyed.load(); });
  return own_streams.emplace_back(StreamRef{cache_.context, &current->add_stream(StreamKind::blocking)});
}

}  // namespace cudawatch
