// NVML comes with the driver but its header does not, so the little that is needed is declared here.
#include "shim/platform/nvml.h"

#include <dlfcn.h>
#include <unistd.h>

#include <vector>

#include "core/text.h"
#include "shim/platform/driver.h"

namespace cudawatch {
namespace {

using Device = void*;

struct DeviceMemory {
  unsigned long long total, free, used;
};

struct Process {
  unsigned pid;
  unsigned long long used_bytes;
  unsigned gpu_instance, compute_instance;
};

constexpr unsigned long long not_available = ~0ULL;
constexpr unsigned most_processes = 1024;

template <class... Arguments>
bool succeeds(void* library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  if (function == nullptr) dlerror();
  return function != nullptr && function(arguments...) == 0;
}

void add_processes(void* library, Device device, NvmlUse& use) {
  std::vector<Process> processes(most_processes);
  unsigned count = most_processes;
  if (!succeeds(library, "nvmlDeviceGetComputeRunningProcesses_v3", device, &count, processes.data())) return;
  processes.resize(count);
  uint64_t own = 0, others = 0;
  for (const Process& process : processes) {
    if (process.used_bytes == not_available) return;
    const bool is_own = process.pid == static_cast<unsigned>(getpid());
    (is_own ? own : others) += process.used_bytes;
    use.other_processes += is_own ? 0 : 1;
  }
  if (own == 0 && current_context() != nullptr) {
    // We are among them, under another pid.
    use.other_processes = 0;
    if (count != 1) return;
    std::swap(own, others);
  }
  use.own_bytes = own;
  use.others_bytes = others;
}

// By its UUID, since a MIG instance shares its bus address with the whole GPU.
Device find_device(void* library, CUdevice device) {
  CUuuid uuid{};
  if (driver.cuDeviceGetUuid_v2(&uuid, device) != CUDA_SUCCESS) return nullptr;
  std::string digits;
  for (size_t i = 0; i < sizeof uuid.bytes; ++i) {
    digits += text("{}{:02x}", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", static_cast<uint8_t>(uuid.bytes[i]));
  }
  for (const char* prefix : {"GPU-", "MIG-"}) {
    Device handle = nullptr;
    if (succeeds(library, "nvmlDeviceGetHandleByUUID", (prefix + digits).c_str(), &handle)) return handle;
  }
  return nullptr;
}

}  // namespace

std::optional<NvmlUse> ask_nvml(CUdevice device) {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) {
    dlerror();
    return std::nullopt;
  }
  // NVML counts these against its shutdowns, so the program's own use is not disturbed.
  if (!succeeds(library, "nvmlInit_v2")) return std::nullopt;
  std::optional<NvmlUse> use;
  const Device handle = find_device(library, device);
  DeviceMemory memory{};
  if (handle != nullptr && succeeds(library, "nvmlDeviceGetMemoryInfo", handle, &memory)) {
    add_processes(library, handle, use.emplace(NvmlUse{memory.total, memory.free}));
  }
  succeeds(library, "nvmlShutdown");
  return use;
}

}  // namespace cudawatch
