#include "shim/checks/device_gauge.h"

#include "core/rules/device_use.h"
#include "shim/platform/nvml.h"

namespace cudawatch {

std::optional<rules::DeviceUse> DeviceGauge::totals(Call& call, CUdevice device) const {
  const LiveContext* current = call.known_context();
  size_t free = 0, total = 0;
  if (current != nullptr && current->device == device) {
    const RelaxedCapture relaxed;
    driver.cuMemGetInfo_v2(&free, &total);
  } else {
    registry_.visit_each([&](const LiveContext& context) {
      if (context.device == device && total == 0) driver.cuMemGetInfo_v2(&free, &total);
    });
  }
  if (total == 0) return std::nullopt;
  if (const uint64_t room = limit_ != nullptr ? limit_->room_on(device) : UINT64_MAX; room <= free) {
    return rules::DeviceUse{device, limit_->limited(total), room, true};
  }
  return rules::DeviceUse{device, total, free};
}

std::optional<rules::DeviceUse> DeviceGauge::breakdown(Call& call, CUdevice device) const {
  pools_.refresh();
  std::optional<rules::DeviceUse> use = totals(call, device);
  if (!use || !use->limited) {
    if (const std::optional<NvmlUse> nvml = ask_nvml(device)) {
      if (!use) use = {device, nvml->total_bytes, nvml->free_bytes};
      use->own_bytes = nvml->own_bytes;
      use->others_bytes = nvml->others_bytes;
      use->other_processes = nvml->other_processes;
    }
  }
  if (use) use->breakdown = memory_.breakdown(device);
  return use;
}

}  // namespace cudawatch
