// Start-up, exit and fork; entry points by version; and the callbacks that CUPTI's subscriber gets.
#include <pthread.h>

#include <cstdlib>
#include <cstring>

#include "tests/sim/driver/state.h"

namespace sim {
namespace {

enum class Phase { loaded, running, forked, exiting };
std::atomic<Phase> phase;

CUresult refusal() {
  switch (phase.load(std::memory_order_relaxed)) {
    case Phase::running:
      return this_thread().in_host_function ? CUDA_ERROR_NOT_PERMITTED : CUDA_SUCCESS;
    case Phase::exiting:
      return CUDA_ERROR_DEINITIALIZED;
    default:
      return CUDA_ERROR_NOT_INITIALIZED;
  }
}

// The first call of the function that CUDASIM_FAIL_ONCE names.
bool is_to_fail(const EntryPoint& point) {
  static const char* name = std::getenv("CUDASIM_FAIL_ONCE");
  if (name == nullptr || std::strcmp(name, point.name) != 0) return false;
  name = nullptr;
  return true;
}

CUresult run(const EntryPoint& point, const void* parameters) {
  try {
    if (point.bare) return point.run(parameters);
    // Before the lock, which a forked child may have inherited in its locked state.
    if (const CUresult refused = refusal()) return refused;
    const std::lock_guard lock(driver().mutex);
    if (is_to_fail(point)) return CUDA_ERROR_NOT_SUPPORTED;
    this_thread().per_thread_stream = point.per_thread_stream;
    return point.run(parameters);
  } catch (const Failure& failure) {
    log_failure(point.name, failure);
    return failure.code;
  }
}

DeviceUse device_use(int number) {
  const std::lock_guard lock(driver().mutex);
  const Device& device = device_at(number);
  return {device.total_bytes, device.own_bytes, device.other_bytes};
}

CUresult traced(CUpti_CallbackDomain domain, const EntryPoint& point, const void* parameters, const void* function,
                CUresult (*perform)(const EntryPoint&, const void*));

Bridge bridge{.traced = traced,
              .refusal = refusal,
              .device_count = [] { return static_cast<int>(driver().devices.size()); },
              .device_use = device_use};

const Subscriber* subscriber_to(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return bridge.enabled[domain][id].load(std::memory_order_relaxed) ? bridge.subscriber.load() : nullptr;
}

void describe(CUpti_CallbackData& data, const void* function) {
  if (phase.load(std::memory_order_relaxed) != Phase::running) return;
  data.context = this_thread().context();
  const std::lock_guard lock(driver().mutex);
  if (const Ref<Context> context = driver().contexts.find(data.context)) data.contextUid = context->id;
  if (function) data.symbolName = kernel_name(function);
}

CUresult traced(CUpti_CallbackDomain domain, const EntryPoint& point, const void* parameters, const void* function,
                CUresult (*perform)(const EntryPoint&, const void*)) {
  const Subscriber* subscriber = subscriber_to(domain, point.callback_id);
  if (!subscriber) return perform(point, parameters);

  static std::atomic<uint32_t> calls;
  CUresult result = CUDA_SUCCESS;
  uint64_t correlation = 0;
  CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER,
                          .functionName = point.name,
                          .functionParams = parameters,
                          .functionReturnValue = &result,
                          .correlationData = &correlation,
                          .correlationId = calls.fetch_add(1, std::memory_order_relaxed) + 1};
  if (!point.returns_status) data.functionReturnValue = nullptr;
  describe(data, function);
  subscriber->callback(subscriber->user_data, domain, point.callback_id, &data);
  result = perform(point, parameters);
  if (bridge.subscriber == subscriber) {
    data.callbackSite = CUPTI_API_EXIT;
    if (data.context != this_thread().context()) describe(data, nullptr);
    subscriber->callback(subscriber->user_data, domain, point.callback_id, &data);
  }
  return result;
}

void load_injected_library() {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  void* library = path ? dlopen(path, RTLD_NOW) : nullptr;
  if (void* start = library ? dlsym(library, "InitializeInjection") : nullptr) reinterpret_cast<int (*)()>(start)();
}

}  // namespace

Driver& driver() {
  static auto* const state = new Driver;  // never destroyed: threads may be inside it at exit
  return *state;
}

Thread& this_thread() {
  static std::atomic<uint64_t> threads;
  thread_local Thread thread;
  if (thread.id == 0) thread.id = threads.fetch_add(1, std::memory_order_relaxed) + 1;
  return thread;
}

CUresult call(const EntryPoint& point, const void* parameters, const void* function) {
  return traced(CUPTI_CB_DOMAIN_DRIVER_API, point, parameters, function, run);
}

void notify_resource(CUpti_CallbackIdResource id, CUcontext context, CUstream stream) {
  const Subscriber* subscriber = subscriber_to(CUPTI_CB_DOMAIN_RESOURCE, id);
  if (!subscriber) return;
  const CUpti_ResourceData data{.context = context, .resourceHandle = {stream}};
  driver().mutex.unlock();
  subscriber->callback(subscriber->user_data, CUPTI_CB_DOMAIN_RESOURCE, id, &data);
  driver().mutex.lock();
}

void serve_bare(const cuInit_params& p) {
  require(p.Flags == 0);
  require(phase != Phase::forked, CUDA_ERROR_NOT_INITIALIZED);
  require(phase != Phase::exiting, CUDA_ERROR_DEINITIALIZED);
  require(!driver().devices.empty(), CUDA_ERROR_NO_DEVICE);
  static std::recursive_mutex starting;  // the injected library may call cuInit too
  const std::lock_guard lock(starting);
  if (phase != Phase::loaded) return;
  phase = Phase::running;
  pthread_atfork(nullptr, nullptr, [] { phase = Phase::forked; });
  // So objects constructed before this point find the driver gone when they are destroyed.
  std::atexit([] { phase = Phase::exiting; });
  load_injected_library();
}

void serve_bare(const cuDriverGetVersion_params& p) { out(p.driverVersion) = CUDA_VERSION; }
void serve_bare(const cuGetExportTable_params& p) { out(p.ppExportTable) = &bridge; }

void serve_bare(const cuGetErrorName_params& p) {
  out(p.pStr) = error_name(p.error);
  require(*p.pStr != nullptr);
}

void serve_bare(const cuGetErrorString_params& p) { serve_bare(cuGetErrorName_params{p.error, p.pStr}); }

void serve_bare(const cuGetProcAddress_v2_params& p) {
  require(p.symbol && p.cudaVersion <= CUDA_VERSION);
  out(p.pfn) = nullptr;
  auto status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  for (const Version& version : versions()) {
    if (std::strcmp(version.name, p.symbol) != 0) continue;
    if (version.since <= p.cudaVersion) {
      const bool per_thread = (p.flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
      *p.pfn = per_thread ? version.per_thread_stream : version.legacy_stream;
    }
    status = *p.pfn ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
  }
  if (p.symbolStatus) *p.symbolStatus = status;
}

void serve_bare(const cuGetProcAddress_params& p) {
  serve_bare(cuGetProcAddress_v2_params{p.symbol, p.pfn, p.cudaVersion, p.flags, nullptr});
  require(*p.pfn != nullptr, CUDA_ERROR_NOT_FOUND);
}

}  // namespace sim
