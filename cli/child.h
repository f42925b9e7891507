#pragma once
#include <map>
#include <string>
#include <vector>

#include "cli/roll.h"

namespace cudawatch {

using Variables = std::map<std::string, std::string>;

struct ChildResult {
  bool started = false;
  int status = 0;  // as a shell gives it: 128 + signal; 126 or 127 if it could not start
  int signal = 0;
};

// Runs a program to its end with `variables` added to the environment, and passes on the signals meant for it.
// Meanwhile its processes sign `roll`. Afterwards only SIGINT ends this process, so that the signal which ended the
// program does not cost the report.
ChildResult run_child(const std::vector<std::string>& command, const Variables& variables, Roll& roll);

}  // namespace cudawatch
