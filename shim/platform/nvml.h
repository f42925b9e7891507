#pragma once
#include <optional>

#include "shim/platform/cuda.h"

namespace cudawatch {

struct NvmlUse {
  uint64_t total_bytes = 0;
  uint64_t free_bytes = 0;
  // Empty where NVML's pids are not ours, as in most containers, and several processes use the device.
  std::optional<uint64_t> own_bytes;
  std::optional<uint64_t> others_bytes;
  uint64_t other_processes = 0;
};

// Loads NVML on first use. Empty if it is not there, or will not say.
std::optional<NvmlUse> ask_nvml(CUdevice device);

}  // namespace cudawatch
