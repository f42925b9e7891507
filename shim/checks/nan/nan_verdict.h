#pragma once
#include "core/rules/non_finite.h"
#include "shim/checks/nan/nan_targets.h"
#include "shim/checks/nan/scan_kernel.h"

namespace cudawatch {

struct NanVerdict {
  Finding finding;
  rules::NonFinite found;
  Target target;
  bool was_clean = false;    // the target held no NaN or infinity before
  bool may_pass_on = false;  // it added only NaNs, and was given some
};

// Compares the scans on either side of a launch. Empty if the launch is not to blame for anything.
std::optional<NanVerdict> nan_verdict(const Launch& launch, uint64_t launch_number, const Targets& targets,
                                      const scan::Reading& before, const scan::Reading& after, const Memory& memory);

// Whether the launch computed NaNs where there had been others. It may have made them itself, over stale bytes, but
// `x *= 2` does the same to a NaN from the host.
bool replaced_nans(const Targets& targets, const scan::Reading& before, const scan::Reading& after);

}  // namespace cudawatch
