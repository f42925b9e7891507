#pragma once
#include "cli/child.h"
#include "cli/commands.h"
#include "core/finding.h"

namespace cudawatch {

// The library beside this command, at a path that LD_PRELOAD can hold. Throws FileError.
std::string library_path();

// The judging options of the `run` that this process is part of.
Options gate_of_the_run();

// Sorts by time, and holds only [A-Za-z0-9-].
std::string new_run_id();

// The variables that put a program and its children under watch.
Variables watch_environment(const Request& request, const std::string& library, const std::string& output,
                            const std::string& run_id, const Roll& roll);

// The first run's, with those that turn a check on and end the program if it hangs.
Variables rerun_environment(Variables first, Check check, const std::string& run_id, const Roll& roll,
                            std::chrono::seconds hang_after);

}  // namespace cudawatch
