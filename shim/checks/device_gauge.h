#pragma once
#include "core/rules/device_use.h"
#include "shim/checks/memory_limit.h"

namespace cudawatch {

// Finds out how full a device is. Answers are empty if neither the driver nor NVML will say.
class DeviceGauge {
 public:
  // `limit` may be null.
  DeviceGauge(const Memory& memory, const Registry& registry, Pools& pools, MemoryLimit* limit)
      : memory_(memory), registry_(registry), pools_(pools), limit_(limit) {}

  // The total and what is free.
  std::optional<rules::DeviceUse> totals(Call& call, CUdevice device) const;

  // With who holds the rest. Hold no lock, since it may load NVML.
  std::optional<rules::DeviceUse> breakdown(Call& call, CUdevice device) const;

 private:
  const Memory& memory_;
  const Registry& registry_;
  Pools& pools_;
  MemoryLimit* limit_;
};

}  // namespace cudawatch
