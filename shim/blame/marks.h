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

  When before(Call& call, event::Submit& submit);
  void after(Call& call, const event::Submit& submit, When when);

  // Once a stream is destroyed or captured, no other thread may write a mark in it.
  void before(Call&, const event::DestroyStream& destroy) { settle(destroy.stream); }
  void before(Call&, const event::BeginCapture& begin) { settle(begin.stream); }
  void before(Call& call, const event::Wait& wait);

 private:
  struct OfContext;
  struct OfStream;

  static OfStream& state_of(Stream& stream, const OfContext& context);
  bool write(OfContext& context, Stream& stream, CUstream handle);
  void settle(OfContext& context, Stream& stream);
  void settle(CUstream handle);
  void settle_thinned_streams(LiveContext& context, const Stream& own);

  FindingLog& findings_;
  const Registry& registry_;
  const Captures& captures_;
  const bool is_on_;
};

}  // namespace cudawatch
