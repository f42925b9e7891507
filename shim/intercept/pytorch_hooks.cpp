// PyTorch's allocator calls these two functions of libc10's for each tensor, with its lock held.
#include "shim/intercept/arch.h"
#include "shim/intercept/pool_hooks.h"
#include "shim/platform/symbols.h"

namespace cudawatch {
namespace {

// c10::Device.
struct TorchDevice {
  int8_t type;
  int8_t index;

  bool is_cuda() const { return type == 1; }
};

// libc10 is never unloaded.
template <class... Arguments>
void tell_the_profiler(const char* name, Arguments... arguments) {
  static constinit std::atomic<void*> next = nullptr;
  void* function = next.load(std::memory_order_relaxed);
  if (function == nullptr) next = function = next_symbol(name, "libc10.", nullptr);
  if (function != nullptr) reinterpret_cast<void (*)(Arguments...)>(function)(arguments...);
}

void report_usage(void* pointer, int64_t bytes, size_t allocated, size_t reserved, TorchDevice device) {
  if (device.is_cuda() && bytes > 0) {
    observe_pool("PyTorch's allocator", event::AllocateTensor{Library::pytorch, device.index, number_of(pointer),
                                                              static_cast<uint64_t>(bytes)});
  } else if (device.is_cuda()) {
    observe_pool("PyTorch's allocator", event::FreeTensor{number_of(pointer)});
  }
  tell_the_profiler("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", pointer, bytes, allocated, reserved,
                    device);
}

void report_refusal(int64_t bytes, size_t allocated, size_t reserved, TorchDevice device) {
  if (device.is_cuda())
    observe_pool("PyTorch's allocator",
                 event::RefuseTensor{Library::pytorch, device.index, static_cast<uint64_t>(bytes)});
  tell_the_profiler("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE", bytes, allocated, reserved, device);
}

}  // namespace

CUDAWATCH_EXPORT_AS(_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE, &report_usage);
CUDAWATCH_EXPORT_AS(_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE, &report_refusal);

}  // namespace cudawatch
