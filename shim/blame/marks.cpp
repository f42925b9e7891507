#include "shim/blame/marks.h"

#include "core/rules/fragmentation.h"
#include "core/topics.h"
#include "shim/blame/counter_page.h"
#include "shim/platform/errors.h"

namespace cudawatch {
namespace {

// A cache line for each stream, since the GPU's writes evict it.
constexpr size_t counter_bytes = 64;
constexpr size_t marked_streams = 1024;

// The driver takes launches and marks one at a time, so with many threads in it marks halve the launch rate. They also
// settle nothing then: each busy stream keeps a suspect. So after this many launches beside two or more other threads'
// only one in eight is marked.
constexpr uint32_t launches_before_thinning = 16;
constexpr uint32_t crowd = 2;
constexpr uint32_t thinned_interval = 8;

constexpr uint32_t sparse_interval = 16;

// Without a store if it is set, so that threads share the cache line.
void raise_flag(std::atomic<bool>& flag) {
  if (!flag.load(std::memory_order_relaxed)) flag = true;
}

bool is_a_kernel(const Submission& work) { return !work.graph && work.wait.obstacle == Obstacle::none; }

void note_no_marks(FindingLog& findings, std::string_view what, CUresult result) {
  findings.note_coverage(topics::marks,
                         text("progress marks {} ({}), so a fault will only have suspects", what, error_name(result)),
                         "--blame sync names the kernel without them");
}

}  // namespace

struct Marks::OfContext {
  ~OfContext() { counters.has_lost_context = owner->destroyed; }

  const LiveContext* owner = nullptr;
  CounterPage counters{counter_bytes * marked_streams};
  std::atomic<bool> works = false;
  std::atomic<bool> has_thinned_streams = false;
  std::array<std::atomic<bool>, 3> may_owe{};  // by StreamKind
  std::atomic<uint32_t> launching = 0;         // threads that are in a launch now
};

// The stream's order lock guards it.
struct Marks::OfStream {
  // Counts a launch beside `others` threads' launches.
  bool is_crowded(CUstream handle, uint32_t others) {
    if (others == 0 || handle == CU_STREAM_LEGACY) {
      crowded_launches = 0;
    } else if (others >= crowd && crowded_launches <= launches_before_thinning) {
      ++crowded_launches;
    }
    return crowded_launches > launches_before_thinning && !overlaps_launches;
  }

  std::optional<uint32_t> reuses;  // the stream's, when this was last reset
  CUstream owed = nullptr;         // its handle, while its last launch has no mark yet
  uint32_t unmarked = 0;           // launches since its last mark
  uint32_t crowded_launches = 0;   // in a row
  // With programmatic dependent launch, a mark between two kernels would stop them overlapping. It then waits until the
  // next launch turns out not to be of that kind.
  bool overlaps_launches = false;
};

void Marks::on(const event::ContextOpened& opened) {
  if (!is_on_ || !opened.is_wrapped) return;
  OfContext& context = opened.context.get<OfContext>();
  context.owner = &opened.context;
  const CUresult result = context.counters.map(opened.context.handle);
  context.works = result == CUDA_SUCCESS;
  if (!context.works && !is_fatal(result)) note_no_marks(findings_, "could not be set up", result);
}

Marks::OfStream& Marks::state_of(Stream& stream, const OfContext& context) {
  OfStream& state = stream.get<OfStream>();
  if (const uint32_t reuses = stream.reuses.load(std::memory_order_relaxed); state.reuses != reuses) {
    state = {reuses};
    stream.log.count_marks_at(context.counters.on_host(stream.number * counter_bytes));
  }
  return state;
}

// Marks the stream's last launch. False if the mark will not come.
bool Marks::write(OfContext& context, Stream& stream, CUstream handle) {
  const CUresult result =
      driver.cuStreamWriteValue32_v2(handle, context.counters.on_device(stream.number * counter_bytes),
                                     static_cast<uint32_t>(stream.log.last()), CU_STREAM_WRITE_VALUE_DEFAULT);
  // After a fault the mark is missing for the very reason that it is there to show.
  if (result == CUDA_SUCCESS || is_fatal(result)) return true;
  if (!is_about_circumstances(result) && context.works.exchange(false)) {
    note_no_marks(findings_, "were refused", result);
  }
  return false;
}

// Writes the mark that the stream is owed, unless its launch is known to have finished: the program may have waited for
// it, and must not find the stream busy again. The caller holds the stream's order lock.
void Marks::settle(OfContext& context, Stream& stream) {
  OfStream& state = state_of(stream, context);
  const CUstream handle = std::exchange(state.owed, nullptr);
  state.unmarked = 0;
  if (handle == nullptr || stream.log.is_idle()) return;
  // That handle means the current context's stream.
  std::optional<InContext> current;
  if (handle == CU_STREAM_LEGACY && current_context() != context.owner->handle &&
      !current.emplace(context.owner->handle)) {
    return;
  }
  if (!Captures::contains(handle) && write(context, stream, handle)) stream.log.mark_late(stream.log.last());
}

// A stream that another thread is launching in is left for the next time.
template <class Wanted>
void Marks::settle_each(LiveContext& context, std::atomic<bool>& is_needed, Wanted wanted) {
  if (!is_needed.load(std::memory_order_relaxed)) return;
  is_needed = false;
  OfContext& marks = context.get<OfContext>();
  for (const auto& position : context.positions()) {
    Stream& stream = *position.first;
    if (stream.find<OfStream>() == nullptr || !wanted(stream)) continue;
    if (const std::unique_lock lock(stream.order, std::try_to_lock); !lock) {
      is_needed = true;
    } else if (state_of(stream, marks).owed != CU_STREAM_PER_THREAD) {  // which would mean this thread's
      settle(marks, stream);
    }
  }
}

void Marks::settle_kind(LiveContext& context, StreamKind kind) {
  if (auto* marks = context.find<OfContext>()) {
    settle_each(context, marks->may_owe[static_cast<size_t>(kind)],
                [&](const Stream& stream) { return stream.log.kind == kind; });
  }
}

// The legacy stream and the blocking ones wait for each other. A mark that came later would stand behind the new work,
// and a launch that had finished would look stuck.
void Marks::settle_what_precedes(const StreamRef& place) {
  const StreamKind kind = place.stream->log.kind;
  if (kind == StreamKind::non_blocking) return;
  settle_kind(*place.context, kind == StreamKind::legacy ? StreamKind::blocking : StreamKind::legacy);
}

void Marks::settle_stream(Call& call, CUstream handle) {
  if (!has_deferred(call)) return;
  const StreamRef& place = call.place(handle);
  if (place.stream == nullptr) return;
  settle_what_precedes(place);
  if (place.stream->find<OfStream>() == nullptr) return;
  if (const std::unique_lock lock(place.stream->order, std::try_to_lock); lock)
    settle(place.context->get<OfContext>(), *place.stream);
}

// What the host waits for may itself wait for a kernel in any stream, if only for room on the device.
void Marks::settle_context(Call& call) {
  LiveContext* context = has_deferred(call) ? call.known_context() : nullptr;
  if (context == nullptr) return;
  for (const StreamKind kind : {StreamKind::legacy, StreamKind::blocking, StreamKind::non_blocking})
    settle_kind(*context, kind);
}

void Marks::settle_for_good(const StreamRef& place) {
  if (place.stream == nullptr || place.stream->find<OfStream>() == nullptr) return;
  const std::lock_guard lock(place.stream->order);
  settle(place.context->get<OfContext>(), *place.stream);
}

// While a blocking stream is captured, a mark in the legacy stream would break the capture.
void Marks::settle_before_capture(Call& call, CUstream handle) {
  if (!has_deferred(call)) return;
  const StreamRef& place = call.place(handle);
  settle_for_good(place);
  if (place.stream != nullptr && place.stream->log.kind == StreamKind::blocking &&
      place.context->has_launched_in_legacy_stream()) {
    settle_for_good({place.context, &place.context->legacy_stream()});
  }
}

// Launches that share a mark must all come after the same events. The stream may also be joining a capture.
Marks::When Marks::before(Call& call, event::Wait& wait) {
  if (!wait.is_in_order) captures_.any() ? settle_before_capture(call, wait.stream) : settle_stream(call, wait.stream);
  return before(call, static_cast<event::Enqueue&>(wait));
}

void Marks::before(Call& call, const event::SynchronizeStream& wait) {
  if (wait.polls) return;
  settle_stream(call, wait.stream);
  settle_context(call);
}

// A mark before the poll would make an idle stream look busy.
void Marks::after(Call& call, const event::SynchronizeStream& wait) {
  if (call.result() == CUDA_ERROR_NOT_READY) settle_stream(call, wait.stream);
}

// A graph or a wait has a mark to itself. So has a launch in a per-thread stream, where no other thread could write it.
uint32_t Marks::launches_for_each_mark(const event::Enqueue& submit, OfContext& context, OfStream& state) {
  const bool may_share = is_a_kernel(*submit.work) && submit.stream != CU_STREAM_PER_THREAD;
  if (is_sparse_) return may_share ? sparse_interval : 1;
  const uint32_t others = context.launching.fetch_add(1, std::memory_order_relaxed);
  if (others == 0) {
    settle_each(*submit.place->context, context.has_thinned_streams,
                [&](const Stream& other) { return &other != submit.place->stream; });
  }
  if (!may_share || !state.is_crowded(submit.stream, others)) return 1;
  raise_flag(context.has_thinned_streams);
  return thinned_interval;
}

Marks::When Marks::before(Call& call, event::Enqueue& submit) {
  if (!submit.is_in_order || !call.is_wrapped()) return When::never;
  Stream& stream = *submit.place->stream;
  auto* context = submit.place->context->find<OfContext>();
  if (context == nullptr || !context->works.load(std::memory_order_relaxed) || stream.number >= marked_streams) {
    return When::never;
  }
  if (has_deferred(call)) settle_what_precedes(*submit.place);
  // With a mark behind such a graph, driver 580 can take the wrong branch while another process shares the GPU.
  if (const Graph* graph = submit.work->graph.get(); graph != nullptr && graph->has_unseen_kernels) {
    settle(*context, stream);
    submit.place->context->has_unmarked_work = true;
    return When::never;
  }
  OfStream& state = state_of(stream, *context);
  state.overlaps_launches = state.overlaps_launches || submit.overlaps;
  const uint32_t interval = launches_for_each_mark(submit, *context, state);
  if (state.unmarked >= interval && !submit.overlaps) settle(*context, stream);
  const bool may_be_overlapped = state.overlaps_launches && is_a_kernel(*submit.work);
  submit.work->marked = !may_be_overlapped && state.unmarked + 1 >= interval;
  return submit.work->marked ? When::at_once : When::later;
}

void Marks::defer(OfContext& context, Stream& stream, CUstream handle) {
  OfStream& state = stream.get<OfStream>();
  state.owed = handle;
  ++state.unmarked;
  raise_flag(has_deferred_);
  raise_flag(context.may_owe[static_cast<size_t>(stream.log.kind.load(std::memory_order_relaxed))]);
}

void Marks::after(Call& call, const event::Enqueue& submit, When when) {
  if (when == When::never) return;
  LiveContext& context = *submit.place->context;
  Stream& stream = *submit.place->stream;
  OfContext& marks = context.get<OfContext>();
  if (call.succeeded() && when == When::later) defer(marks, stream, submit.stream);
  if (call.succeeded() && when == When::at_once) {
    OfStream& state = stream.get<OfStream>();
    state.owed = nullptr;
    state.unmarked = 0;
    // A mark that is not right behind its launch may be held up by a later one, which would then go unsuspected. Of
    // other threads' launches, only those that the legacy stream orders can come between.
    const auto may_be_held_up = [&] {
      return stream.log.kind != StreamKind::non_blocking &&
             context.submissions.load(std::memory_order_relaxed) != submit.work->order &&
             context.has_launched_in_legacy_stream();
    };
    if (!write(marks, stream, submit.stream) || may_be_held_up()) {
      stream.log.unmark(submit.sequence);
      context.has_unmarked_work = true;
    }
  }
  if (!is_sparse_) marks.launching.fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace cudawatch
