#pragma once
#include "core/options.h"
#include "core/rules/fragmentation.h"
#include "shim/track/captures.h"

namespace cudawatch {

// These may keep the host until all of a context's work has finished. Code is loaded when a kernel is first needed.
template <class Event>
concept WaitsForContext =
    OneOf<Event, event::SynchronizeContext, event::RecordContext, event::LoadLibrary, event::LookUpKernel,
          event::UnloadCode, event::DestroyContext, event::ReleasePrimaryContext, event::ResetPrimaryContext>;

// Progress marks: after a launch, the GPU writes its sequence number to the stream's counter. A launch that is not
// marked at once is owed its mark. That is settled by a later launch, or before anything waits for the launch, since a
// hang shows only in front of a mark.
class Marks {
 public:
  enum class When { never, at_once, later };

  Marks(FindingLog& findings, Blame blame, const Registry& registry, const Captures& captures, bool launches_block)
      : findings_(findings),
        registry_(registry),
        captures_(captures),
        is_on_(blame != Blame::sync && blame != Blame::off && !launches_block),
        is_sparse_(blame == Blame::sparse) {}

  void on(const event::ContextOpened& opened);

  When before(Call& call, event::Enqueue& submit);
  void after(Call& call, const event::Enqueue& submit, When when);

  // Once a stream is destroyed or captured, no other thread may write a mark in it.
  void before(Call&, const event::DestroyStream& destroy) { settle_for_good(registry_.find(destroy.stream)); }
  void before(Call& call, const event::BeginCapture& begin) { settle_before_capture(call, begin.stream); }
  When before(Call& call, event::Wait& wait);

  void before(Call& call, const event::Record& record) { settle_stream(call, record.stream); }
  void before(Call& call, const event::Copy& copy) { settle_stream(call, copy.stream); }
  void before(Call& call, const event::SynchronizeStream& wait);
  void after(Call& call, const event::SynchronizeStream& wait);
  void before(Call& call, const event::SynchronizeEvent& wait) {
    if (!wait.polls) settle_context(call);
  }
  void before(Call& call, const event::Allocate& allocate) {
    if (!allocate.stream) settle_context(call);
  }
  void before(Call& call, const event::Free& free) {
    if (!free.stream) settle_context(call);
  }
  template <WaitsForContext Event>
  void before(Call& call, const Event&) {
    settle_context(call);
  }

 private:
  struct OfContext;
  struct OfStream;

  bool has_deferred(const Call& call) const {
    return has_deferred_.load(std::memory_order_relaxed) && call.is_wrapped();
  }

  static OfStream& state_of(Stream& stream, const OfContext& context);
  uint32_t launches_for_each_mark(const event::Enqueue& submit, OfContext& context, OfStream& state);
  void defer(OfContext& context, Stream& stream, CUstream handle);
  bool write(OfContext& context, Stream& stream, CUstream handle);

  void settle(OfContext& context, Stream& stream);
  template <class Wanted>
  void settle_each(LiveContext& context, std::atomic<bool>& is_needed, Wanted wanted);
  void settle_kind(LiveContext& context, StreamKind kind);
  void settle_what_precedes(const StreamRef& place);
  void settle_stream(Call& call, CUstream handle);
  void settle_context(Call& call);
  void settle_for_good(const StreamRef& place);
  void settle_before_capture(Call& call, CUstream handle);

  FindingLog& findings_;
  const Registry& registry_;
  const Captures& captures_;
  const bool is_on_;
  const bool is_sparse_;
  std::atomic<bool> has_deferred_ = false;  // any mark, ever
};

}  // namespace cudawatch
