#pragma once
#include "shim/checks/guard/canary_kernel.h"
#include "shim/checks/guard/guarded.h"
#include "shim/checks/probe/contested_finding.h"
#include "shim/checks/probe/probes.h"
#include "shim/checks/probe/side_stream.h"

namespace cudawatch {

// Catches writes into the slack that alignment leaves between a guarded buffer and its guard page, in one context.
// That must be current in every call but collect().
class Canaries {
 public:
  using Subject = std::vector<GuardedRef>;
  using Reading = canary::Reading;
  using Probe = Probes<Canaries>::Probe;
  static constexpr const char* ptx = canary::ptx;
  static constexpr const char* kernel_name = canary::kernel_name;

  Canaries(LiveContext& context, Probing& probing, CircuitBreaker& breaker)
      : probing_(probing), breaker_(breaker), probes_(context, *this) {}

  // Loading can wait for the device, so call it for every guarded buffer: the first is the likeliest to find it idle.
  void prepare();

  // False if the buffer has to do without.
  bool plant(const Guarded& guarded);

  // Call begin() for every launch, with those of its buffers that have a canary.
  void begin(const Thread& thread, CUstream stream, const Launch& launch, Subject buffers);
  void end(const Thread& thread);

  void collect() { probes_.collect(); }
  void drain() { probes_.drain(); }
  void unload() { probes_.kernel.unload(); }

  // Catches what no probe saw, such as a write from a graph or through a pointer kept in device memory.
  void inspect(Guarded& guarded);

  void judge(const Probe& probe, const Reading& before, const Reading& after);

 private:
  CUresult read(const Probe& probe, CUdeviceptr reading);
  void blame(const Probe& probe, Guarded& guarded);
  void report_unseen(Guarded& guarded);
  Finding finding_for(std::span<const Launch> launches, const Guarded& guarded) const;

  Probing& probing_;
  CircuitBreaker& breaker_;
  std::atomic<bool> is_loaded_ = false;
  SideStream side_;
  Probes<Canaries> probes_;
  ContestedFinding latest_;
  CUdeviceptr latest_buffer_ = 0;
};

}  // namespace cudawatch
