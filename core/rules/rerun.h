#pragma once
#include "core/finding.h"
#include "core/options.h"

namespace cudawatch::rules {

// Words the command that repeats this run, with every option that changes what the program does or what is checked.
struct Rerun {
  Options options;
  std::vector<std::string> program;

  std::string with_blame(Blame blame) const;

  // Under which a write into a guarded buffer's slack faults in its kernel.
  std::string with_tight_guard() const;
};

// Makes the finding uncertain, and gives the command that would settle it.
void mark_uncertain(Finding& finding, const std::string& command);

}  // namespace cudawatch::rules
