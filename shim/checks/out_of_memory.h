#pragma once
#include "shim/checks/device_gauge.h"
#include "shim/checks/fragmentation.h"
#include "shim/checks/retries.h"

namespace cudawatch {

class Guards;

// Explains a request that failed for want of memory.
class OutOfMemory {
 public:
  // `guards` may be null.
  OutOfMemory(Model& model, Locked<LastFailure>& last_failure, Retries& retries, const DeviceGauge& gauge,
              Fragmentation& fragmentation, const Guards* guards)
      : model_(model),
        last_failure_(last_failure),
        retries_(retries),
        gauge_(gauge),
        fragmentation_(fragmentation),
        guards_(guards) {}

  void after(Call& call, const event::Allocate& allocate);
  void after(Call& call, const event::CreateContext& create) { report(call, Kind::plain, 0, create.device); }
  void after(Call& call, const event::Failure& failure);
  void after(Call& call, const event::RefuseTensor& refusal);
  static void after(Call& call, const event::AllocateTensor&) {
    if (auto* last = call.thread.find<OfThread>()) last->finding = nullptr;
  }

 private:
  // The latest failure in the driver, until the thread gets a tensor.
  struct OfThread {
    FindingLog::Handle finding = nullptr;
    FailedCall call;
    Kind kind = Kind::plain;
  };

  // Does nothing unless the call failed for that reason. The device is by default the current one.
  void report(Call& call, Kind kind, uint64_t bytes, std::optional<CUdevice> named);
  FindingLog::Handle examine(Call& call, Kind kind, uint64_t bytes, CUdevice device, Context* context);
  Finding word(const FailedCall& failure, Kind kind, uint64_t bytes, const rules::DeviceUse& use) const;
  void remember(Call& call, FindingLog::Handle handle, uint64_t bytes);

  Model& model_;
  Locked<LastFailure>& last_failure_;
  Retries& retries_;
  const DeviceGauge& gauge_;
  Fragmentation& fragmentation_;
  const Guards* guards_;
};

}  // namespace cudawatch
