#include "shim/track/kernels.h"
#include "core/kernel_name.h"
#include "core/model/flat_map.h"
#include "core/topics.h"
#include "shim/platform/modules.h"

namespace cudawatch {
namespace {

// Nearly every kernel's arguments fit. The rest of a longer list goes unchecked.
constexpr size_t most_argument_bytes = 4096;

// The kernels that a thread has launched since code was last unloaded, which spare a launch the lock.
struct KernelCache {
  uint32_t unloads = 0;
  FlatMap<const Kernel*> kernels;  // by a hash of the handle and the context
};

std::string_view packed_arguments(void** extra) {
  const char* buffer = nullptr;
  const size_t* bytes = nullptr;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const char*>(extra[1]);
    } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) {
      bytes = static_cast<const size_t*>(extra[1]);
    } else {
      return {};
    }
  }
  return buffer != nullptr && bytes != nullptr ? std::string_view(buffer, *bytes) : std::string_view();
}

// From 1, or 0 if all can be read. It costs two system calls an argument.
uint32_t first_unreadable(void** arguments, size_t count) {
  for (uint32_t index = 0; arguments != nullptr && index < count; ++index) {
    if (!is_readable(number_of(static_cast<void*>(arguments + index))) || !is_readable(number_of(arguments[index])))
      return index + 1;
  }
  return 0;
}

void copy_arguments(const event::KernelCall& given, const std::vector<Parameter>& parameters, std::string& copy) {
  copy.clear();
  if (parameters.empty()) return;
  const size_t size = std::min<size_t>(parameters.back().offset + parameters.back().bytes, most_argument_bytes);
  if (given.arguments == nullptr) {
    if (given.extra != nullptr) copy.assign(packed_arguments(given.extra).substr(0, size));
    return;
  }
  copy.resize(size);
  for (size_t index = 0; index < parameters.size(); ++index) {
    const Parameter& parameter = parameters[index];
    if (given.arguments[index] == nullptr || parameter.offset > size) return copy.clear();
    std::memcpy(copy.data() + parameter.offset, given.arguments[index],
                std::min<size_t>(parameter.bytes, size - parameter.offset));
  }
}

}  // namespace

void Kernels::after(Call& call, const event::LookUpKernel& look_up) {
  if (call.succeeded()) library_kernels_.lock()->insert(look_up.found.begin(), look_up.found.end());
}

ResolvedKernel Kernels::resolve(CUfunction given) {
  ResolvedKernel resolved;
  if (given == nullptr) return resolved;
  const auto kernel = reinterpret_cast<CUkernel>(given);
  const auto as_kernel = [&] {
    if (driver.cuKernelGetName(&resolved.symbol, kernel) != CUDA_SUCCESS) return false;
    if (driver.cuKernelGetFunction(&resolved.function, kernel) != CUDA_SUCCESS) resolved.function = nullptr;
    return true;
  };
  // After an unload the same handle may be a function's.
  const bool was_looked_up = library_kernels_.lock()->contains(kernel);
  if (was_looked_up && as_kernel()) return resolved;
  const CUresult as_function = driver.cuFuncGetName(&resolved.symbol, given);
  if (as_function == CUDA_SUCCESS || as_function == CUDA_ERROR_NOT_FOUND) return {given, resolved.symbol};
  return as_function == CUDA_ERROR_INVALID_HANDLE && !was_looked_up && as_kernel() ? resolved : ResolvedKernel();
}

// A driver without cuFuncGetParamCount tells how many there are only by refusing one too many.
std::vector<Parameter> Kernels::parameters_of(const ResolvedKernel& kernel) {
  size_t count = SIZE_MAX;
  if (driver.cuFuncGetParamCount(kernel.function, &count) != CUDA_SUCCESS && is_log_read_) {
    const std::string symbol = kernel.symbol != nullptr ? kernel.symbol : "";
    count = signature_of(symbol).parameters.size();
    if (!symbol.starts_with("_Z")) {
      model_.findings.note_coverage(topics::log_is_read,
                                    "the arguments of kernels without a C++ signature are not checked, since counting "
                                    "them would add to the driver's error log, which is being read",
                                    "run without CUDA_LOG_FILE, or on a newer driver");
    }
  }
  std::vector<Parameter> parameters;
  size_t offset = 0, bytes = 0;
  while (parameters.size() < count &&
         driver.cuFuncGetParamInfo(kernel.function, parameters.size(), &offset, &bytes) == CUDA_SUCCESS &&
         offset < most_argument_bytes) {
    parameters.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(bytes)});
  }
  return parameters;
}

uint32_t attribute_of(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  return driver.cuFuncGetAttribute(&value, which, function) == CUDA_SUCCESS ? static_cast<uint32_t>(value) : 0;
}

KernelLimits limits_of(CUfunction function) {
  return {attribute_of(function, CU_FUNC_ATTRIBUTE_NUM_REGS),
          attribute_of(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
          attribute_of(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
          attribute_of(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)};
}

void Kernels::describe(Call& call, const LiveContext& context, const event::KernelCall& given, Launch& launch) {
  KernelCache& cache = call.thread.get<KernelCache>();
  if (const uint32_t unloads = unloads_.load(std::memory_order_acquire); cache.unloads != unloads) cache = {unloads};
  const uint64_t key = hash_of(context.serial, number_of(given.function));
  uint32_t unreadable = 0;
  if (const Kernel* const* cached = cache.kernels.find(key)) [[likely]] {
    launch.kernel = *cached;
  } else {
    const auto [kernel, is_loaded, is_new] = find_or_learn(call, context, given.function);
    if (cache.kernels.size() == caps::kernels) cache.kernels = {};
    if (is_loaded) cache.kernels.add(key, kernel);
    launch.kernel = kernel;
    // A list that does not fit the kernel is nearly always its first.
    if (is_new) unreadable = first_unreadable(given.arguments, kernel->parameters.size());
  }
  KernelTable::prepare_to_count(*launch.kernel);
  launch.shape = given.shape;
  launch.tensor_clock = model_.memory.tensors.clock();
  if (ThreadRecord* record = call.record) {
    record->kernel = launch.kernel->id;
    record->parameters = static_cast<uint32_t>(launch.kernel->parameters.size());
    record->unreadable_argument = unreadable;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  // Whether that list is refused or fatal is for the driver to say.
  if (unreadable != 0) return launch.arguments.clear();
  copy_arguments(given, launch.kernel->parameters, launch.arguments);
}

Kernels::Found Kernels::find_or_learn(Call& call, const LiveContext& context, CUfunction given) {
  if (const Kernel* known = (*known_.lock())[context.serial][given]) return {known, true, false};
  const RelaxedCapture relaxed;
  // A stream of another context, or of a green one, may be used without making that current.
  std::optional<InContext> current;
  if (current_context() != context.handle) current.emplace(context.handle);
  const ResolvedKernel resolved = resolve(given);
  const char* symbol = resolved.symbol;
  if (symbol == nullptr && call.thread.is_in_runtime_call()) symbol = call.thread.runtime.symbol;
  KernelDescription description{symbol != nullptr ? symbol : "(unnamed kernel)"};
  if (resolved.function != nullptr) {
    description.limits = limits_of(resolved.function);
    description.parameters = parameters_of(resolved);
  }
  if (driver.cuFuncGetParamInfo.address == nullptr) {
    model_.findings.note_coverage(
        topics::old_driver,
        "this driver is older than CUDA 12.4, so kernels' arguments, and some names, cannot be read");
  }
  const Kernel* kernel = &model_.kernels.add(context.model, description);
  if (resolved.function != nullptr) (*known_.lock())[context.serial][given] = kernel;
  return {kernel, resolved.function != nullptr, true};
}

// Its functions' handles may come to mean others.
void Kernels::before(Call&, const event::UnloadCode&) {
  known_.lock()->clear();
  ++unloads_;
}

}  // namespace cudawatch
