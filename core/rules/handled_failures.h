#pragma once
#include "core/rules/state_rules.h"

namespace cudawatch::rules {

// Whether a failure inside it becomes an exception that, unless caught, ends the process with an error. A MATLAB
// session returns to its prompt, and later exits with 0.
inline bool ends_unless_caught(Library framework) { return is_framework(framework) && framework != Library::matlab; }

// Lowers the finding to a note if the program handled every one of the failures that it counts.
void excuse_if_handled(Finding& finding, const Snapshot& snapshot, const OriginOf& origin);

}  // namespace cudawatch::rules
