#pragma once
#include <string>
#include <vector>

#include "cli/child.h"

namespace cudawatch {

// A process cannot record the fault signal that kills it, so its parent writes it in the journal afterwards.
void record_fatal_signal(const ChildResult& child, const std::vector<std::string>& journals);

}  // namespace cudawatch
