#pragma once
#include "shim/intercept/entry.h"

namespace cudawatch {

// The rows of decode/calls.inc; null for a call that has none.
const Row* row_named(std::string_view symbol);
const Row* row_with_callback(uint32_t id);

// The wrapper that stands in for one of libcuda's functions; null if there is none.
void* wrapper_for(void* function);

}  // namespace cudawatch
