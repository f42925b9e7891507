#pragma once
#include <deque>
#include <unordered_map>

#include "core/model/footprint.h"
#include "shim/checks/nan/layer_names.h"
#include "shim/checks/nan/summary_kernel.h"
#include "shim/checks/probe/bounded_wait.h"
#include "shim/checks/probe/tally_kernel.h"

namespace cudawatch {

// An op, or a kernel outside any, and where the GPU puts its summaries.
struct OpScan {
  ScannedOp op;
  // A bare kernel's tensors are all in `op.inputs`, and are scanned both before and after it.
  std::vector<uint32_t> before, after;
  uint64_t captured = 0;  // in order of capture, from 1; its slots are then its graph's for good
};

// One context's scans. They are judged in the program's order, whenever their summaries turn up.
class OpScans {
 public:
  OpScans(LiveContext& context, const Tensors& tensors, LayerNames& names)
      : tensors_(tensors), names_(names), wait_(context) {}

  // Queues a summary of each, and adds their slots to `slots`. Empty if there are none left.
  std::optional<CUresult> read(CUstream stream, std::span<const summary::Range> ranges, bool is_captured,
                               std::vector<uint32_t>& slots);

  // For one whose summaries have all been queued, or captured.
  void add(OpScan scan, bool is_captured);

  // Just before a replay, which overwrites the last one's summaries. Empty if those cannot be waited for.
  using Replay = std::vector<std::shared_ptr<const OpScan>>;
  Replay prepare(const Graph& graph);
  void add(const Replay& replay, uint64_t number, const Launch& launch);

  // For when the program has waited for the device.
  void collect();

  // Waits a while for the rest, and returns how many did not come.
  size_t finish();

  TallyKernel<summary::Job> kernel{summary::kernel_name, summary::body};
  std::atomic<bool> is_loaded = false;

 private:
  struct Pending {
    std::shared_ptr<const OpScan> scan;
    uint64_t replay = 0;
    Launch replayed_by;
  };

  bool judge_what_is_ready();
  void judge(const Pending& pending);
  void compare_sides(const OpScan& scan, ScannedOp& op) const;
  void blame(const NanTrail::OriginRef& origin);

  const Tensors& tensors_;
  LayerNames& names_;
  BoundedWait wait_;
  std::mutex mutex_;
  std::deque<Pending> pending_;
  std::unordered_map<uint32_t, std::shared_ptr<const OpScan>> captured_;  // by each of its slots
  std::unordered_map<uint64_t, uint64_t> runs_;
  NanTrail trail_;
};

// Empty if it is too large, or not aligned to its elements.
std::optional<summary::Range> summary_range(const Footprint& bytes, Element element);

}  // namespace cudawatch
