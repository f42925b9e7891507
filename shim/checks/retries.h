#pragma once
#include "core/model/model.h"
#include "shim/track/allocations.h"

namespace cudawatch {

// Notes what became of each failed allocation and refused launch: whether its caller was told, and where the thread
// then succeeded. From that, rules/handled_failures.h tells a search from a bug.
class Retries {
 public:
  Retries(Model& model, Locked<LastFailure>& last_failure) : model_(model), last_failure_(last_failure) {}

  void allocation_failed(Call& call, FindingLog::Handle finding, Kind kind, CUdevice device, uint64_t bytes);
  // A <<<...>>> launch returns nothing, so its error is received only by reading it.
  void launch_failed(Call& call, FindingLog::Handle finding, const Launch* launch, bool was_returned);

  void after(Call& call, const event::Allocate& allocate);
  void after(Call& call, const event::AllocateTensor& allocate) {
    allocated(call, Kind::tensor, allocate.device.value_or(0), 0);
  }
  void after(Call& call, const event::Launch& launch) {
    if (launch.accepted && launch.work != nullptr && any_.load(std::memory_order_relaxed))
      launched(call, launch.work->launch);
  }
  void after(Call& call, const event::ReadError& read);

 private:
  // One thread's failures of one finding that no success has followed yet.
  struct Open {
    FindingLog::Handle finding = nullptr;
    StackId stack = StackId::none;
    int64_t count = 0;
    uint64_t request = 0;  // equal for tries at the same thing; for an allocation, 0 once another has succeeded
    // Of an allocation: the success that came next, and how many failures it is credited with.
    StackId next = StackId::none;
    int64_t credited = 0;
    uint64_t path = 0;  // see path_of()
    // Of a launch.
    const Kernel* kernel = nullptr;
    uint64_t unread = 0;
    bool was_read = false;
  };
  struct OfThread {
    std::vector<Open> allocations, launches;
  };

  static Open& open(std::vector<Open>& all, FindingLog::Handle finding, StackId stack);
  uint64_t path_of(Call& call) const;
  bool is_same_path(StackId a, StackId b) const;
  void allocated(Call& call, Kind kind, CUdevice device, uint64_t bytes);
  void launched(Call& call, const Launch& launch);

  Model& model_;
  Locked<LastFailure>& last_failure_;
  std::atomic<bool> any_ = false;
};

}  // namespace cudawatch
