#pragma once
#include "reports/call_stack.h"

namespace cudawatch {

// In the stack of a suballocation, the innermost of the user's frames is the same for every one: the allocator's.
// Gives the index of the frame that called the allocator, or `site` if none can be told from it.
size_t caller_of_allocator(std::span<const StackFrame> frames, size_t site);

}  // namespace cudawatch
