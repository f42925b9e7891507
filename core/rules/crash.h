#pragma once
#include <optional>

#include "core/snapshot.h"

namespace cudawatch::rules {

// "SIGSEGV" for a signal that an instruction raises; empty for any other.
std::string_view fault_signal_name(int signal);

// Empty unless the process died of a fault while a thread was at work inside a CUDA call.
std::optional<Finding> crash(const Snapshot& snapshot);

}  // namespace cudawatch::rules
