#pragma once
#include "core/rules/state_rules.h"

namespace cudawatch::rules {

// Lowers the finding to a note if the program handled every one of the failures that it counts.
void excuse_if_handled(Finding& finding, const Snapshot& snapshot, const OriginOf& origin);

}  // namespace cudawatch::rules
