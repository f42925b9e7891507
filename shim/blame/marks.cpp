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
constexpr uint64_t thinned_interval = 8;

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
  std::atomic<uint32_t> launching = 0;  // threads that are in a launch now
};

// The stream's order lock guards it.
struct Marks::OfStream {
  // Counts a launch beside `others` threads' launches. Only a stream with a handle of its own is ever crowded, since
  // another thread must be able to write the mark that it is owed.
  bool is_crowded(CUstream handle, uint32_t others) {
    if (others == 0 || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
      crowded_launches = 0;
    } else if (others >= crowd && crowded_launches <= launches_before_thinning) {
      ++crowded_launches;
    }
    return crowded_launches > launches_before_thinning && !overlaps_launches;
  }

  std::optional<uint32_t> reuses;  // the stream's, when this was last reset
  CUstream owed = nullptr;         // its handle, while its last launch has no mark yet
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
  const CUstream handle = std::exchange(state_of(stream, context).owed, nullptr);
  if (handle == nullptr || stream.log.is_idle() || Captures::contains(handle)) return;
  if (write(context, stream, handle)) stream.log.mark_late(stream.log.last());
}

void Marks::settle(CUstream handle) {
  const StreamRef place = registry_.find(handle);
  if (place.stream == nullptr || place.stream->find<OfStream>() == nullptr) return;
  const std::lock_guard lock(place.stream->order);
  settle(place.context->get<OfContext>(), *place.stream);
}

// It may be joining a capture.
Marks::When Marks::before(Call& call, event::Wait& wait) {
  if (!wait.is_in_order && captures_.any()) settle(wait.stream);
  return before(call, static_cast<event::Enqueue&>(wait));
}

// A thread that holds the stream's lock is launching, and will settle it.
void Marks::settle_before_wait(Call& call, CUstream handle) {
  if (!has_deferred_.load(std::memory_order_relaxed) || !call.is_wrapped()) return;
  const StreamRef& place = call.place(handle);
  if (place.stream == nullptr || place.stream->find<OfStream>() == nullptr) return;
  if (const std::unique_lock lock(place.stream->order, std::try_to_lock); lock)
    settle(place.context->get<OfContext>(), *place.stream);
}

void Marks::before(Call& call, const event::SynchronizeContext&) {
  LiveContext* context =
      has_deferred_.load(std::memory_order_relaxed) && call.is_wrapped() ? call.known_context() : nullptr;
  if (context == nullptr) return;
  for (const auto& position : context->positions()) {
    Stream& stream = *position.first;
    const std::unique_lock lock(stream.order, std::try_to_lock);
    // That handle would mean this thread's stream.
    if (lock && stream.find<OfStream>() != nullptr && stream.get<OfStream>().owed != CU_STREAM_PER_THREAD)
      settle(context->get<OfContext>(), stream);
  }
}

void Marks::settle_thinned_streams(LiveContext& context, const Stream& own) {
  OfContext& marks = context.get<OfContext>();
  marks.has_thinned_streams = false;
  for (const auto& position : context.positions()) {
    Stream& stream = *position.first;
    if (&stream == &own || stream.find<OfStream>() == nullptr) continue;
    if (const std::unique_lock lock(stream.order, std::try_to_lock); !lock) {
      marks.has_thinned_streams = true;
    } else if (!state_of(stream, marks).overlaps_launches) {
      settle(marks, stream);
    }
  }
}

Marks::When Marks::before(Call& call, event::Enqueue& submit) {
  if (!submit.is_in_order || !call.is_wrapped()) return When::never;
  Stream& stream = *submit.place->stream;
  auto* context = submit.place->context->find<OfContext>();
  if (context == nullptr || !context->works.load(std::memory_order_relaxed) || stream.number >= marked_streams) {
    return When::never;
  }
  // With a mark behind such a graph, driver 580 can take the wrong branch while another process shares the GPU.
  if (const Graph* graph = submit.work->graph.get(); graph != nullptr && graph->has_unseen_kernels) {
    settle(*context, stream);
    submit.place->context->has_unmarked_work = true;
    return When::never;
  }
  const uint32_t others = context->launching.fetch_add(1, std::memory_order_relaxed);
  if (others == 0 && context->has_thinned_streams.load(std::memory_order_relaxed)) {
    settle_thinned_streams(*submit.place->context, stream);
  }
  OfStream& state = state_of(stream, *context);
  if (submit.overlaps) {
    state.overlaps_launches = true;
    state.owed = nullptr;
  }
  const bool is_a_wait = submit.work->wait.obstacle != Obstacle::none;
  When when = state.overlaps_launches && !is_a_wait ? When::before_the_next : When::at_once;
  if (!is_a_wait && state.is_crowded(submit.stream, others)) {
    if (stream.log.last() % thinned_interval != 0) when = When::when_calm;
  } else if (state.owed != nullptr) {
    settle(*context, stream);
  }
  submit.work->marked = when == When::at_once;
  return when;
}

void Marks::after(Call& call, const event::Enqueue& submit, When when) {
  if (when == When::never) return;
  LiveContext& context = *submit.place->context;
  Stream& stream = *submit.place->stream;
  OfContext& marks = context.get<OfContext>();
  if (call.succeeded()) {
    stream.get<OfStream>().owed = when == When::at_once ? nullptr : submit.stream;
    if (when != When::at_once && !has_deferred_.load(std::memory_order_relaxed)) has_deferred_ = true;
    if (when == When::when_calm && !marks.has_thinned_streams.load(std::memory_order_relaxed)) {
      marks.has_thinned_streams = true;
    }
    // A mark that is not right behind its launch may be held up by a later one, which would then go unsuspected. Of
    // other threads' launches, only those that the legacy stream orders can come between.
    const auto may_be_held_up = [&] {
      return stream.log.kind != StreamKind::non_blocking &&
             context.submissions.load(std::memory_order_relaxed) != submit.work->order &&
             context.has_launched_in_legacy_stream();
    };
    if (when == When::at_once && (!write(marks, stream, submit.stream) || may_be_held_up())) {
      stream.log.unmark(submit.sequence);
      context.has_unmarked_work = true;
    }
  }
  marks.launching.fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace cudawatch
