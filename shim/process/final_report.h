#pragma once
#include "shim/process/watch.h"

namespace cudawatch {

// Has the `cudawatch` beside the library print the report, or else prints the findings with module and offset.
// Returns whether the process passed the gate.
bool print_final_report(Watch& watch);

// The `cudawatch` beside this library; empty if there is none that may be run.
std::string command_path();

}  // namespace cudawatch
