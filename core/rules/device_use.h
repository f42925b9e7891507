#pragma once
#include <optional>

#include "core/finding.h"
#include "core/model/memory.h"

namespace cudawatch::rules {

struct DeviceUse {
  int device = 0;
  uint64_t total_bytes = 0;
  uint64_t free_bytes = 0;
  bool limited = false;  // the two above are --memory-limit's
  // From NVML, when it can tell this process from the others.
  std::optional<uint64_t> own_bytes;
  std::optional<uint64_t> others_bytes;
  uint64_t other_processes = 0;
  MemoryBreakdown breakdown;
};

// The live memory of one call path.
struct CallPathUsage {
  StackId stack = StackId::none;  // of its largest part
  Library owner = Library::program;
  uint64_t bytes = 0;
  uint64_t count = 0;
  uint64_t rising_bytes = 0;
  uint64_t rising_count = 0;
  uint64_t largest_part = 0;
};

// Largest first.
std::vector<CallPathUsage> usage_by_call_path(const MemoryBreakdown& breakdown, const StackTable& stacks);

// Accounts for the device's whole capacity, in the finding's notes, details and related stacks.
void add_memory_breakdown(Finding& finding, const DeviceUse& use, const std::vector<CallPathUsage>& paths);

// "PyTorch's pool", "cuFFT", "the program".
std::string holder_name(Library owner);

// Names the framework that holds the most, and its remedy. Empty if none holds a quarter of the live memory.
std::string pool_hint(const std::vector<CallPathUsage>& paths);

}  // namespace cudawatch::rules
