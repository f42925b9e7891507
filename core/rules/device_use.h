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
  bool is_integrated = false;  // it shares the host's memory
  MemoryBreakdown breakdown;

  // In use, and not known to be this process's or a listed one's. Containers hide the other processes from NVML.
  uint64_t unaccounted_bytes() const;
};

// The live memory of one call path.
struct CallPathUsage {
  uint64_t call_path = 0;
  StackId stack = StackId::none;  // of its largest part
  Library owner = Library::program;
  Kind kind = Kind::plain;  // the same
  uint64_t bytes = 0;
  uint64_t count = 0;
  uint64_t rising_bytes = 0;
  uint64_t rising_count = 0;
  uint64_t kept_repeats = 0;  // how often it has allocated, with launches between, if it has never freed
  uint64_t largest_part = 0;
};

// Largest first.
std::vector<CallPathUsage> usage_by_call_path(const MemoryBreakdown& breakdown, const StackTable& stacks);

// Accounts for the device's whole capacity, in the finding's notes, details and related stacks.
void add_memory_breakdown(Finding& finding, const DeviceUse& use, const std::vector<CallPathUsage>& paths,
                          const StackTable& stacks);

// The hint for memory that is unaccounted for.
std::string_view find_the_holder(const DeviceUse& use);

// "PyTorch's pool", "cuFFT", "the program".
std::string holder_name(Library owner);

// How to get memory back from a framework's pool of that kind, without the settings that are already in effect.
std::string pool_remedy(Library framework, Kind kind);

// Names the framework that holds the most, and its remedy. Empty if none holds a quarter of the live memory.
std::string pool_hint(const std::vector<CallPathUsage>& paths);

}  // namespace cudawatch::rules
