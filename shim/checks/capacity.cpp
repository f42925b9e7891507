#include "shim/checks/capacity.h"

#include "core/process.h"
#include "core/rules/capacity.h"
#include "core/rules/device_use.h"

namespace cudawatch {
namespace {

// Asking the driver costs more than a small allocation, so below the peak those ask only now and then.
constexpr uint64_t query_interval_ns = 10'000'000;
constexpr uint64_t always_query_bytes = 32 * MiB;

bool is_nearly_full(const rules::DeviceUse& use, double percent) {
  return static_cast<double>(use.total_bytes - use.free_bytes) * 100 >= static_cast<double>(use.total_bytes) * percent;
}

}  // namespace

bool Capacity::is_time_to_ask(CUdevice device, bool urgent) {
  const uint64_t now = steady_time_ns();
  const auto devices = devices_.lock();
  Device& state = (*devices)[device];
  if (state.has_warned || (!urgent && now - state.last_query_ns < query_interval_ns)) return false;
  state.last_query_ns = now;
  return true;
}

void Capacity::after(Call& call, const event::Allocate& allocate) {
  if (!allocate.growth.backing_rose) return;
  const CUdevice device = allocate.counted_in->record->device;
  if (!is_time_to_ask(device, allocate.growth.backing_peaked || allocate.made.bytes >= always_query_bytes)) return;
  const std::optional<rules::DeviceUse> use = gauge_.totals(call, device);
  if (!use || !is_nearly_full(*use, percent_)) return;
  if (std::exchange((*devices_.lock())[device].has_warned, true)) return;
  Finding finding =
      rules::capacity(gauge_.breakdown(call, device).value_or(*use), allocate.made.bytes, call.stack(), model_.stacks);
  finding.context = allocate.counted_in->id;
  model_.findings.report(std::move(finding));
}

}  // namespace cudawatch
