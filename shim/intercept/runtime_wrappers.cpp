// Wrappers for a shared cudart, which name the runtime call when CUPTI cannot, and for the calls with which a
// profiler claims CUPTI.
#include "shim/intercept/runtime_wrappers.h"

#include "shim/decode/runtime.h"
#include "shim/intercept/arch.h"
#include "shim/intercept/entry.h"
#include "shim/intercept/sources.h"
#include "shim/platform/modules.h"
#include "shim/platform/symbols.h"

namespace cudawatch {
namespace {

#define CUDAWATCH_LAUNCH_WRAPPERS(X) \
  X(cudaLaunchKernel) X(cudaLaunchKernel_ptsz) X(__cudaLaunchKernel) X(__cudaLaunchKernel_ptsz)
#define CUDAWATCH_CUPTI_WRAPPERS(X) \
  X(cuptiSubscribe) X(cuptiSubscribe_v2) X(cuptiActivityEnable) X(cuptiActivityRegisterCallbacks)
#define CUDAWATCH_ALL_WRAPPERS(X) X(cudaMalloc) X(cudaFree) CUDAWATCH_LAUNCH_WRAPPERS(X) CUDAWATCH_CUPTI_WRAPPERS(X)

enum Wrapped : size_t {
#define X(name) index_##name,
  CUDAWATCH_ALL_WRAPPERS(X)
#undef X
};

constexpr std::array names{
#define X(name) #name,
    CUDAWATCH_ALL_WRAPPERS(X)
#undef X
};

constexpr int runtime_missing = 35;  // cudaErrorInsufficientDriver
constexpr int cupti_missing = 15;    // CUPTI_ERROR_NOT_INITIALIZED

// Each calling module has its own cudart.
struct Binding {
  uintptr_t begin;
  uintptr_t end;
  uint64_t epoch;
  void* function;
};
thread_local std::array<std::array<Binding, 4>, index_cuptiSubscribe> bindings;

[[gnu::noinline]] void* bind(Wrapped index, const void* caller) noexcept {
  const auto address = reinterpret_cast<uintptr_t>(caller);
  const std::optional<LoadedModule> module = module_at(address);
  auto& known = bindings[index];
  void* function = next_symbol(names[index], runtime_library, caller);
  if (function == nullptr) return nullptr;
  std::copy_backward(known.begin(), known.end() - 1, known.end());
  known.front() = {module ? module->begin : address, module ? module->end : address + 1, unload_epoch(), function};
  return function;
}

void* runtime_function(Wrapped index, const void* caller) {
  const auto address = reinterpret_cast<uintptr_t>(caller);
  for (const Binding& known : bindings[index]) {
    if (address >= known.begin && address < known.end && known.epoch == unload_epoch()) return known.function;
  }
  return bind(index, caller);
}

template <class... Arguments>
int call_runtime(Wrapped index, const void* caller, const event::RuntimeFailure& failure, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(runtime_function(index, caller));
  if (function == nullptr) return runtime_missing;
  Thread* thread = Thread::available();
  const bool outermost = thread != nullptr && enter_runtime(*thread, {.name = names[index]});
  const int result = function(arguments...);
  if (outermost) leave_runtime(*thread, result, failure);
  return result;
}

int wrap_malloc(void** pointer, size_t bytes) {
  return call_runtime(index_cudaMalloc, __builtin_return_address(0), {}, pointer, bytes);
}

int wrap_free(void* pointer) {
  return call_runtime(index_cudaFree, __builtin_return_address(0), {.freed = number_of(pointer)}, pointer);
}

template <Wrapped index>
int wrap_launch(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes, void* stream) {
  return call_runtime(index, __builtin_return_address(0), {decode::shape_of(grid, block, shared_bytes)}, kernel, grid,
                      block, arguments, shared_bytes, stream);
}

// None of these takes more than four arguments, and all go in integer registers.
template <Wrapped index>
int claim_cupti(void* first, void* second, void* third, void* fourth) {
  if (!ReentryGuard::is_held() && !hand_over_cupti()) return cupti_taken;
  void* function = next_symbol(names[index], cupti_library, __builtin_return_address(0));
  if (function == nullptr) return cupti_missing;
  return reinterpret_cast<int (*)(void*, void*, void*, void*)>(function)(first, second, third, fourth);
}

}  // namespace

CUDAWATCH_EXPORT_AS(cudaMalloc, &wrap_malloc);
CUDAWATCH_EXPORT_AS(cudaFree, &wrap_free);
#define X(name) CUDAWATCH_EXPORT_AS(name, &wrap_launch<index_##name>);
CUDAWATCH_LAUNCH_WRAPPERS(X)
#undef X
#define X(name) CUDAWATCH_EXPORT_AS(name, &claim_cupti<index_##name>);
CUDAWATCH_CUPTI_WRAPPERS(X)
#undef X

std::string_view library_of_wrapper(std::string_view symbol) {
  if (std::find(names.begin(), names.end(), symbol) == names.end()) return {};
  return symbol.starts_with("cupti") ? cupti_library : runtime_library;
}

}  // namespace cudawatch
