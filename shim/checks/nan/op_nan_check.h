#pragma once
#include "shim/checks/nan/op_scans.h"
#include "shim/checks/probe/per_context.h"
#include "shim/checks/probe/probing.h"
#include "shim/track/ops.h"

namespace cudawatch {

// --check-nan for PyTorch's tensors, whose types are known. An op's inputs are scanned before its first launch, and its
// results when it returns. A kernel outside any op has all of its tensors scanned on both sides. Under a capture the
// scans become nodes of the graph.
class OpNanCheck {
 public:
  OpNanCheck(Probing& probing, Ops& ops, Graphs& graphs, int (*when_python_is_free)(void*))
      : names(probing.model.findings, when_python_is_free),
        probing_(probing),
        ops_(ops),
        graphs_(graphs),
        breaker_(probing.model.findings, topics::check_nan_off) {}

  void before(Call& call, event::Launch& launch);
  void before(Call& call, const event::Copy& copy);
  void after(Call& call, const event::EndOp& end);
  // Not straight after the launch, where a capture's latest node must still be the program's.
  void after(Call& call, const event::Return&);

  OpScans::Replay before(Call& call, const event::LaunchGraph& launch);
  void after(Call& call, const event::LaunchGraph& launch, const OpScans::Replay& replay);

  void after(Call& call, const event::Synchronize& wait);
  void on(const event::Exiting& exiting);
  void on(const event::ContextClosing& closing);

  LayerNames names;

 private:
  struct Begun;

  Begun* begin(Call& call, LiveContext& context, CUstream stream, bool is_captured);
  void begin_op(Call& call, const Op& op, bool is_captured);
  void begin_kernel(Call& call, event::Launch& launch);
  bool add(Begun& begun, const Operand& operand, std::vector<ScannedTensor>& to) const;
  bool read(Begun& begun, std::vector<uint32_t>& slots);
  void end(Begun& begun);

  Probing& probing_;
  Ops& ops_;
  Graphs& graphs_;
  CircuitBreaker breaker_;
  PerContext<OpScans> scans_;
};

}  // namespace cudawatch
