#pragma once
#include "core/finding.h"
#include "core/options.h"

namespace cudawatch::rules {

// The options that make a check, each with its value.
std::vector<std::pair<std::string_view, std::string_view>> options_of(Check check);

// Builds the command that repeats this run, with each OptionUse::watch option that it was given.
struct Rerun {
  Options options;
  std::vector<std::string> program;

  std::string command(Check check) const;
};

// Makes the finding uncertain, and says which check would settle it.
void mark_uncertain(Finding& finding, const Rerun& rerun, Check check);

}  // namespace cudawatch::rules
