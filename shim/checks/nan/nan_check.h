#pragma once
#include "core/topics.h"
#include "shim/checks/nan/nan_verdict.h"
#include "shim/checks/probe/contested_finding.h"
#include "shim/checks/probe/probes.h"

namespace cudawatch {

// --check-nan. It stops at its first finding, since NaNs spread, unless a suppression or
// a baseline may let that pass.
class NanCheck {
 public:
  struct Subject {
    Targets targets;
    uint64_t frees = 0;  // Memory::frees() before the targets were found live
    uint64_t launch_number = 0;
    uint64_t verdicts = 0;  // how many had been reached when it was launched
  };
  using Reading = scan::Reading;
  using Probe = Probes<NanCheck>::Probe;
  static constexpr const char* ptx = scan::ptx;
  static constexpr const char* kernel_name = scan::kernel_name;

  explicit NanCheck(Probing& probing) : probing_(probing), breaker_(probing.model.findings, topics::check_nan_off) {}

  void after(Call& call, const event::Allocate& allocate);
  void before(Call& call, const event::Free& free);
  void before(Call& call, const event::Submit& submit);
  void after(Call& call, const event::Submit& submit);
  void after(Call& call, const event::Synchronize& wait);
  void on(const event::Exiting& exiting);
  void on(const event::ContextClosing& closing);

  void judge(const Probe& probe, const Reading& before, const Reading& after);

 private:
  struct KnownKernel {
    KnownKernel(const Kernel& kernel, const Options& options) : types(kernel, options) {}

    const KernelTypes types;
    std::atomic<uint64_t> launches = 0;
  };
  struct Blamed {
    std::optional<NanVerdict> verdict;
    ContestedFinding contested;
    CUstream stream = nullptr;

    bool overlaps(const Probe& probe, const NanVerdict& other) const;
  };

  bool has_stopped() const;
  KnownKernel& known(const Kernel& kernel);
  std::shared_ptr<Probes<NanCheck>> probes_in(LiveContext& context);
  Targets choose(const Launch& launch, const KernelTypes& types, const LiveContext& context);
  std::optional<CUresult> read(const ProbeKernel& kernel, const Probe& probe, CUdeviceptr reading, bool outputs_only);

  Probing& probing_;
  CircuitBreaker breaker_;
  PerContext<Probes<NanCheck>> probes_;
  Locked<std::unordered_map<const Kernel*, KnownKernel>> kernels_;
  Locked<Blamed> blamed_;  // the latest
  std::atomic<uint64_t> verdicts_ = 0;
};

}  // namespace cudawatch
