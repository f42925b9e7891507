#pragma once
#include "shim/checks/device_gauge.h"
#include "shim/checks/fragmentation.h"
#include "shim/track/allocations.h"

namespace cudawatch {

class Guards;

// Explains a request that failed for want of memory, and lowers it to a note if the thread then recovers.
class OutOfMemory {
 public:
  // `guards` may be null.
  OutOfMemory(Model& model, Locked<LastFailure>& last_failure, const DeviceGauge& gauge, Fragmentation& fragmentation,
              const Guards* guards)
      : model_(model), last_failure_(last_failure), gauge_(gauge), fragmentation_(fragmentation), guards_(guards) {}

  void after(Call& call, const event::Allocate& allocate);
  void after(Call& call, const event::CreateContext& create) { report(call, Kind::plain, 0, create.device); }
  void after(Call& call, const event::Failure& failure);

 private:
  // One that a later allocation on its thread may change.
  struct FailedRequest {
    FindingLog::Handle handle = nullptr;
    Finding finding;
    Kind kind = Kind::plain;
    CUdevice device = 0;
    uint64_t bytes = 0;  // 0 if unknown, and once another allocation has succeeded
  };
  using FailedRequests = std::vector<FailedRequest>;

  // Does nothing unless the call failed for that reason. `device` is by default the current one.
  void report(Call& call, Kind kind, uint64_t bytes, std::optional<CUdevice> device);
  bool examine(Call& call, FailedRequest& request, Context* context);
  void remember(Call& call, FindingLog::Handle handle, uint64_t bytes);
  void note_success(FailedRequests& failed, const NewAllocation& made, CUdevice device);

  Model& model_;
  Locked<LastFailure>& last_failure_;
  const DeviceGauge& gauge_;
  Fragmentation& fragmentation_;
  const Guards* guards_;
};

}  // namespace cudawatch
