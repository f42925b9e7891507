#pragma once
#include <deque>

#include "core/model/uses.h"
#include "shim/checks/probe/tally_kernel.h"
#include "shim/checks/races/compare_kernel.h"
#include "shim/track/context.h"

namespace cudawatch {

// Finds which bytes one context's launches change: each buffer is copied just before, in the launch's stream, and
// compared just after. One thread at a time may use it, with the context current.
class Snapshots {
 public:
  struct Taken {
    CUdeviceptr copies = 0;
    bool is_whole = false;
    std::vector<compare::Range> ranges;
    std::vector<Use> uses;
  };

  explicit Snapshots(LiveContext& context) : context_(context) {}

  // Acts once.
  CUresult load();
  void unload(bool is_gone);

  // Gives a Change to each use that can be compared.
  void choose(std::vector<Use>& uses) const;

  // Any thread may call this one.
  Taken take(CUstream stream, std::vector<Use> uses) const;

  // The changes become unknown unless they are wanted, and their copies were made.
  CUresult compare(CUstream stream, Taken taken, bool is_wanted);

  // Fills in the changes that have turned up, and says whether that is all. It needs no context.
  bool collect();
  void give_up();

 private:
  struct Pending {
    uint32_t slot = 0;
    uint64_t base = 0;
    Use use;
  };

  bool is_in_reach(const Use& use) const;

  const LiveContext& context_;
  TallyKernel<compare::Job> kernel_{compare::kernel_name, compare::body};
  Once made_pool_;
  CUmemoryPool pool_ = nullptr;
  std::map<uint64_t, std::deque<Pending>> pending_;  // by stream
};

}  // namespace cudawatch
