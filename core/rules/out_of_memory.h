#pragma once
#include <optional>

#include "core/rules/device_use.h"
#include "core/rules/failed_call.h"

namespace cudawatch::rules {

// Only what tells one out-of-memory finding from another.
Finding out_of_memory_key(Kind kind, StackId stack);
Finding out_of_memory(const FailedCall& call, Kind kind, uint64_t request, const DeviceUse& use,
                      const StackTable& stacks);

std::optional<Finding> size_overflow(const FailedCall& call, uint64_t request);

// Whether the memory that was wasted would have let a request through.
bool waste_explains(const DeviceUse& use, uint64_t request);

}  // namespace cudawatch::rules
