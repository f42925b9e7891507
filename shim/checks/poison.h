#pragma once
#include "core/model/model.h"
#include "core/topics.h"
#include "shim/checks/coverage_notes.h"
#include "shim/checks/probe/per_context.h"
#include "shim/checks/probe/side_stream.h"
#include "shim/track/call.h"

namespace cudawatch {

// --poison: fills each new buffer with NaNs.
class Poison {
 public:
  explicit Poison(Model& model)
      : stacks_(model.stacks), skipped_(model.findings), breaker_(model.findings, topics::poison_off) {}

  void after(Call& call, const event::Allocate& allocate);
  void on(const event::ContextClosing& closing);
  void on(const event::Exiting&) { skipped_.restate(); }

 private:
  struct OfContext {
    explicit OfContext(const LiveContext&) {}

    SideStream side;
  };

  const StackTable& stacks_;
  CoverageNotes skipped_;
  CircuitBreaker breaker_;
  PerContext<OfContext> contexts_;
};

}  // namespace cudawatch
