#pragma once
#include "core/options.h"
#include "core/rules/fragmentation.h"
#include "shim/track/captures.h"

namespace cudawatch {

// Progress marks: after a launch, the GPU writes its sequence number to the stream's counter. A launch that is not
// marked at once is owed its mark, until a later launch settles that.
class Marks {
 public:
  enum class When { never, at_once, before_the_next, when_calm };

  Marks(FindingLog& findings, Blame blame, const Registry& registry, const Captures& captures, bool launches_block)
      : findings_(findings),
        registry_(registry),
        captures_(captures),
        is_on_((blame == Blame::marks || blame == Blame::dump) && !launches_block) {}

  void on(const event::ContextOpened& opened);

  When before(Call& call, event::Enqueue& submit);
  void after(Call& call, const event::Enqueue& submit, When when);

  // Once a stream is destroyed or captured, no other thread may write a mark in it.
  void before(Call&, const event::DestroyStream& destroy) { settle(destroy.stream); }
  void before(Call&, const event::BeginCapture& begin) { settle(begin.stream); }
  When before(Call& call, event::Wait& wait);

  // A launch that hangs is seen only if it has its mark by the time that something waits for it.
  void before(Call& call, const event::Record& record) { settle_before_wait(call, record.stream); }
  void before(Call& call, const event::SynchronizeStream& wait) {
    if (!wait.polls) settle_before_wait(call, wait.stream);
  }
  void before(Call& call, const event::Copy& copy) { settle_before_wait(call, copy.stream); }
  void before(Call& call, const event::SynchronizeContext& wait);

 private:
  struct OfContext;
  struct OfStream;

  static OfStream& state_of(Stream& stream, const OfContext& context);
  bool write(OfContext& context, Stream& stream, CUstream handle);
  void settle(OfContext& context, Stream& stream);
  void settle(CUstream handle);
  void settle_before_wait(Call& call, CUstream handle);
  void settle_thinned_streams(LiveContext& context, const Stream& own);

  FindingLog& findings_;
  const Registry& registry_;
  const Captures& captures_;
  const bool is_on_;
  std::atomic<bool> has_deferred_ = false;  // any mark, ever
};

}  // namespace cudawatch
