#pragma once
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/standard_input.h"
#include "reports/report.h"

namespace cudawatch {

struct FirstRun {
  const Request& request;
  const Variables& variables;
  const StandardInput& input;
  const std::string& id;
  const std::string& folder;
  const std::string& shown_folder;
  const std::vector<std::string>& journals;
  ChildResult ending;
  std::chrono::steady_clock::duration took;
};

// Runs the program again with each check that could settle one of the report's findings, at most twice, and puts the
// answers in the report and in the folder. Throws FileError.
void rerun_to_settle(const FirstRun& first, Report& report);

}  // namespace cudawatch
