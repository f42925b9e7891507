#pragma once
#include <optional>

#include "core/rules/device_use.h"
#include "core/rules/failed_call.h"

namespace cudawatch::rules {

// Only what tells one out-of-memory finding from another.
Finding out_of_memory_key(Kind kind, StackId stack);
Finding out_of_memory(const FailedCall& call, Kind kind, uint64_t request, const DeviceUse& use,
                      const StackTable& stacks);

// A framework has a limit of its own, and never asked the driver.
Finding refused_by_pool(Library framework, uint64_t request, StackId stack, const std::optional<PoolUse>& pool,
                        const StackTable& stacks);

// The same, where only the exception that ended a Python program shows it. Unknown sizes are 0.
struct UncaughtOutOfMemory {
  Library framework = Library::jax;
  std::string exception;
  StackId stack = StackId::none;
  uint64_t request_bytes = 0;
  uint64_t used_bytes = 0;
  uint64_t limit_bytes = 0;
};
Finding uncaught_out_of_memory(const UncaughtOutOfMemory& error);

std::optional<Finding> size_overflow(const FailedCall& call, uint64_t request);

// Whether the memory that was wasted would have let a request through.
bool waste_explains(const DeviceUse& use, uint64_t request);

}  // namespace cudawatch::rules
