#pragma once
#include "core/finding.h"
#include "core/model/stack_table.h"
#include "core/model/uses.h"

namespace cudawatch::rules {

// For two uses on different streams, in the order in which the program submitted them.
Finding stream_race(const Use& earlier, const Use& later, Conflict conflict, const StackTable& stacks);

// The host changed the pinned memory that `copy` reads, and had not waited for it. That was seen at `noticed`.
Finding source_changed(const Use& copy, StackId noticed, const StackTable& stacks);

}  // namespace cudawatch::rules
