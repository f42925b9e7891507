#pragma once
#include "core/options.h"
#include "core/snapshot.h"

namespace cudawatch {

// True in a setuid program, whose environment and directory belong to someone with fewer rights.
bool is_privileged();

// From the environment, with paths made absolute. Says what is wrong with it, and carries on.
Options read_options();

// For when even the options could not be read, as with no memory left. 0 if it is unset or malformed.
int error_exitcode_variable();

ProcessInfo describe_process(const Options& options);

// True under `cudawatch run`, which prints the report itself.
bool is_part_of_a_run();

}  // namespace cudawatch
