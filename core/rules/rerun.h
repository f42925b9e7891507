#pragma once
#include "core/finding.h"
#include "core/options.h"

namespace cudawatch::rules {

// Builds the command that repeats this run, with each OptionUse::watch option that it was given.
struct Rerun {
  Options options;
  std::vector<std::string> program;

  std::string with_blame(Blame blame) const;

  // Leaves no slack after a guarded buffer, so that a write just past its end faults.
  std::string with_tight_guard() const;
};

// Makes the finding uncertain, and gives the command that would settle it.
void mark_uncertain(Finding& finding, const std::string& command);

}  // namespace cudawatch::rules
