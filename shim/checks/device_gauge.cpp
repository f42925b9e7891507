#include "shim/checks/device_gauge.h"

#include "core/file.h"
#include "core/rules/device_use.h"
#include "shim/platform/nvml.h"

namespace cudawatch {
namespace {

// The driver counts the page cache as used, though the kernel would give it up.
uint64_t available_host_bytes() {
  constexpr std::string_view label = "MemAvailable:";
  const std::string lines = read_file("/proc/meminfo", MiB).value_or("");
  const size_t at = lines.find(label);
  return at == std::string::npos ? 0 : std::strtoull(lines.c_str() + at + label.size(), nullptr, 10) * KiB;
}

}  // namespace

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
  const bool is_integrated = attribute_of(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0;
  if (is_integrated) free = std::clamp(available_host_bytes(), free, total);
  if (const uint64_t room = limit_ != nullptr ? limit_->room_on(device) : UINT64_MAX; room <= free) {
    return rules::DeviceUse{device, limit_->limited(total), room, true};
  }
  return rules::DeviceUse{.device = device, .total_bytes = total, .free_bytes = free, .is_integrated = is_integrated};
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
