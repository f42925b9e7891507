// libnvidia-ml.so: each process's use of a device. nvml.h is not among the headers that the project needs, so its
// few structs and codes are restated here.
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "tests/sim/bridge.h"

namespace {

enum Result { success = 0, not_found = 6, insufficient_size = 7, driver_not_loaded = 9 };

struct Process {
  unsigned pid;
  unsigned long long used_bytes;
  unsigned gpu_instance = ~0U;
  unsigned compute_instance = ~0U;
};

struct Memory {
  unsigned long long total, free, used;
};

// Stands for whoever holds CUDASIM_OTHER_MIB. It is a pid that always exists.
constexpr unsigned other_pid = 1;

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

sim::Bridge* bridge() {
  static sim::Bridge* const loaded = sim::load_bridge();
  return loaded;
}

// A handle is the device's number plus one.
sim::DeviceUse use_of(uintptr_t handle) { return bridge()->device_use(static_cast<int>(handle - 1)); }

}  // namespace

SIM_EXPORT Result nvmlInit_v2() { return bridge() ? success : driver_not_loaded; }
SIM_EXPORT Result nvmlShutdown() { return success; }

SIM_EXPORT Result nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t* handle) {
  if (index >= static_cast<unsigned>(bridge()->device_count())) return not_found;
  *handle = index + 1;
  return success;
}

// A MIG instance is found only under its own prefix.
SIM_EXPORT Result nvmlDeviceGetHandleByUUID(const char* uuid, uintptr_t* handle) {
  static_assert(sim::uuid_filler == 0x5a);
  const std::string start = std::string(is_set("CUDASIM_MIG") ? "MIG" : "GPU") + "-5a5a5a5a-5a5a-5a5a-5a5a-5a5a5a5a5a";
  if (std::strlen(uuid) != start.size() + 2 || !std::string_view(uuid).starts_with(start)) return not_found;
  return nvmlDeviceGetHandleByIndex_v2(std::strtoul(uuid + start.size(), nullptr, 16), handle);
}

SIM_EXPORT Result nvmlDeviceGetMemoryInfo(uintptr_t handle, Memory* memory) {
  const sim::DeviceUse use = use_of(handle);
  const uint64_t used = use.own_bytes + use.other_bytes;
  *memory = {use.total_bytes, use.total_bytes - used, used};
  return success;
}

SIM_EXPORT Result nvmlDeviceGetComputeRunningProcesses_v3(uintptr_t handle, unsigned* count, Process* out) {
  const sim::DeviceUse use = use_of(handle);
  std::vector<Process> processes;
  if (use.other_bytes > 0 && !is_set("CUDASIM_CONTAINER")) processes.push_back({other_pid, use.other_bytes});
  if (use.own_bytes > 0) processes.push_back({static_cast<unsigned>(getpid()), use.own_bytes});
  const bool fits = processes.size() <= *count;
  *count = processes.size();
  if (!fits) return insufficient_size;
  std::copy(processes.begin(), processes.end(), out);
  return success;
}
