#include "shim/checks/guard/canaries.h"
#include "core/rules/kernel_fault.h"

#include <algorithm>

namespace cudawatch {

void Canaries::prepare() {
  if (is_loaded_ || breaker_.has_tripped()) return;
  const RelaxedCapture relaxed;
  is_loaded_ = breaker_.passes(probes_.kernel.load(), "loading its kernel");
}

bool Canaries::plant(const Guarded& guarded) {
  if (breaker_.has_tripped() || !is_loaded_) return false;
  const auto fill = [&](CUstream stream) {
    return driver.cuMemsetD8Async(guarded.buffer.end(), canary::pattern, guarded.canary_bytes, stream);
  };
  return breaker_.passes(side_.run(fill), "filling one");
}

CUresult Canaries::read(const Probe& probe, CUdeviceptr reading) {
  canary::Job job{reading};
  const std::shared_lock lock(probing_.reading);
  for (size_t i = 0; i < probe.subject.size(); ++i) {
    const Guarded& guarded = *probe.subject[i];
    if (!guarded.freed) job.ranges[i] = {guarded.buffer.end(), guarded.buffer.end() + guarded.canary_bytes};
  }
  return probes_.kernel.launch(probe.stream, 1, job.ranges.size(), &job);
}

void Canaries::begin(const Thread& thread, CUstream stream, const Launch& launch, Subject buffers) {
  probes_.tidy(thread);
  // A context that took its buffers over from a green one may not have loaded it yet.
  if (!buffers.empty()) prepare();
  if (buffers.empty() || breaker_.has_tripped() || !is_loaded_) return;
  buffers.resize(std::min(buffers.size(), canary::Job().ranges.size()));
  // What goes unprobed is still inspected when it is freed.
  const auto result = probes_.begin(thread, {std::move(buffers), launch, stream},
                                    [&](const Probe& probe, CUdeviceptr reading) { return read(probe, reading); });
  if (result) breaker_.passes(*result, "launching its kernel");
}

void Canaries::end(const Thread& thread) {
  breaker_.passes(probes_.end(thread, [&](const Probe& probe, CUdeviceptr reading) { return read(probe, reading); }),
                  "launching its kernel");
}

void Canaries::judge(const Probe& probe, const Reading& before, const Reading& after) {
  for (size_t i = 0; i < probe.subject.size(); ++i) {
    if (before.is_broken(i)) {
      report_unseen(*probe.subject[i]);
    } else if (after.is_broken(i)) {
      blame(probe, *probe.subject[i]);
    }
  }
}

Finding Canaries::finding_for(std::span<const Launch> launches, const Guarded& guarded) const {
  const Model& model = probing_.model;
  return rules::broken_canary(launches, guarded.buffer, probing_.rerun, model.memory, model.stacks);
}

void Canaries::blame(const Probe& probe, Guarded& guarded) {
  FindingLog& findings = probing_.model.findings;
  if (!guarded.canary_reported.exchange(true)) {
    latest_ =
        ContestedFinding::report(findings, finding_for({&probe.launch, 1}, guarded), probe.launch, probe.is_contested);
    latest_buffer_ = guarded.buffer.address;
  } else if (latest_buffer_ == guarded.buffer.address && latest_.add_candidate(probe.launch)) {
    findings.revise(latest_.handle, finding_for(latest_.launches, guarded));
  }
}

void Canaries::report_unseen(Guarded& guarded) {
  if (!guarded.canary_reported.exchange(true)) probing_.model.findings.report(finding_for({}, guarded));
}

void Canaries::inspect(Guarded& guarded) {
  if (guarded.canary_bytes == 0 || guarded.canary_reported) return;
  std::vector<uint8_t> bytes(guarded.canary_bytes);
  const auto copy = [&](CUstream stream) {
    return driver.cuMemcpyDtoHAsync_v2(bytes.data(), guarded.buffer.end(), bytes.size(), stream);
  };
  if (side_.run(copy) != CUDA_SUCCESS) return;
  if (std::ranges::any_of(bytes, [](uint8_t byte) { return byte != canary::pattern; })) report_unseen(guarded);
}

}  // namespace cudawatch
