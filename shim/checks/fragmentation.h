#pragma once
#include "core/model/model.h"
#include "core/rules/fragmentation.h"
#include "shim/platform/locked.h"
#include "shim/track/call.h"

namespace cudawatch {

// Keeps one finding for each device, about its most wasteful peak or a request that the waste made fail. A survey
// visits every allocation, so while a peak climbs it is made only when the waste has doubled, and else before the next
// free.
class Fragmentation {
 public:
  explicit Fragmentation(Model& model) : model_(model) {}

  void after(Call& call, const event::Allocate& allocate);
  void before(Call&, const event::Free&) { settle_peak(); }
  void before(Call&, const event::AnnounceFree&) { settle_peak(); }
  void before(Call&, const event::Unmap&) { settle_peak(); }
  void before(Call&, const event::ReleaseHandle&) { settle_peak(); }
  void on(const event::ContextClosing&) { settle_peak(); }

  // Gives the finding the figures of a peak that has just been reached.
  void settle_peak();

  void report(Context& context, rules::When when, const Usage& usage, StackId stack);

 private:
  struct Device {
    FindingLog::Handle finding = nullptr;
    uint64_t reported_waste = 0;
    bool has_failed_a_request = false;
    StackId peak_stack = StackId::none;
    Usage peak_usage;
  };

  Model& model_;
  std::atomic<Context*> at_unsettled_peak_ = nullptr;
  Locked<std::map<CUdevice, Device>> devices_;
};

}  // namespace cudawatch
