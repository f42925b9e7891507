#pragma once
#include <optional>
#include <span>

#include "core/model/arguments.h"
#include "core/model/suspects.h"
#include "core/rules/failed_call.h"
#include "core/rules/rerun.h"

namespace cudawatch::rules {

struct FailedAllocation {
  uint64_t bytes = 0;
  StackId stack = StackId::none;
};

struct Fault {
  enum class SeenBy { program, our_wait, exit_check, core_dump };

  FailedCall call;
  SeenBy seen_by = SeenBy::program;
  Suspects suspects;
  Rerun rerun;
  std::optional<FailedAllocation> failed_allocation;
  bool is_under_mps = false;  // where one client's fault ends them all
};

Finding kernel_fault(const Fault& fault, const Memory& memory, const StackTable& stacks, const IsHostMemory& is_host);

// For a misalignment: says so if the finding's guard_align is less than CUDA promises.
void note_guard_alignment(Finding& finding);

// A write into the slack beside a guarded buffer. `launches` were given the buffer and ran at the time; there may be
// none.
Finding broken_canary(std::span<const Launch> launches, const Buffer& buffer, const Rerun& rerun, const Memory& memory,
                      const StackTable& stacks);

}  // namespace cudawatch::rules
