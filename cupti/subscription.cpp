#include "cupti/subscription.h"

#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstring>
#include <mutex>

#include "core/text.h"

namespace cudawatch::cupti {
namespace {

constexpr const char* taken_by_program = "the program's own profiler uses it";

// The loaded CUPTI may know more calls than our headers do.
constexpr uint32_t most_callback_ids = 1024;

struct Functions {
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
  decltype(&cuptiEnableCallback) enable_callback = nullptr;
  decltype(&cuptiGetCallbackName) callback_name = nullptr;
};

std::mutex changing;
Functions functions;
CUpti_SubscriberHandle subscriber = nullptr;
std::atomic<bool> active = false;
std::atomic<uint32_t> generations = 0;
std::atomic<bool> handed_over = false;

template <class Function>
bool find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

bool load(const std::string& path, Functions& found) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  const bool whole = library != nullptr && find(library, "cuptiSubscribe", found.subscribe) &&
                     find(library, "cuptiUnsubscribe", found.unsubscribe) &&
                     find(library, "cuptiEnableCallback", found.enable_callback) &&
                     find(library, "cuptiGetCallbackName", found.callback_name);
  if (!whole) dlerror();  // the program must not take our failure for its own
  return whole;
}

bool names_a_kernel(CUpti_CallbackId id) {
  return id == CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000 ||
         id == CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_ptsz_v7000 ||
         id == CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernelExC_v11060 ||
         id == CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernelExC_ptsz_v11060;
}

void CUPTIAPI on_callback(void* listener, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API && domain != CUPTI_CB_DOMAIN_RUNTIME_API) return;
  const auto& data = *static_cast<const CUpti_CallbackData*>(details);
  const Api api = domain == CUPTI_CB_DOMAIN_DRIVER_API ? Api::driver : Api::runtime;
  const bool entering = data.callbackSite == CUPTI_API_ENTER;
  int result = 0;
  if (!entering && data.functionReturnValue != nullptr) std::memcpy(&result, data.functionReturnValue, sizeof result);
  const char* symbol = api == Api::runtime && names_a_kernel(id) ? data.symbolName : nullptr;
  reinterpret_cast<Listener>(listener)(
      {api, id, data.functionName, entering, data.correlationId, data.functionParams, result, symbol});
}

void switch_locked(Filter chosen, bool on) {
  for (const Api api : {Api::driver, Api::runtime}) {
    const CUpti_CallbackDomain domain = api == Api::driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
    for (uint32_t id = 1; id < most_callback_ids; ++id) {
      const char* name = nullptr;
      if (functions.callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
      if (chosen(api, id, name)) functions.enable_callback(on ? 1 : 0, subscriber, domain, id);
    }
  }
}

void switch_callbacks(Filter chosen, bool on) {
  // hand_over() may hold the lock while CUPTI waits for this very callback to return.
  std::unique_lock lock(changing, std::defer_lock);
  while (active && !lock.try_lock()) sched_yield();
  if (active) switch_locked(chosen, on);
}

}  // namespace

std::string subscribe(const std::vector<std::string>& libraries, Listener listener, Filter wanted) {
  if (handed_over) return taken_by_program;
  Functions found;
  auto library = libraries.begin();
  while (library != libraries.end() && !load(*library, found)) ++library;
  if (library == libraries.end()) return "libcupti was not found";

  const std::lock_guard lock(changing);
  if (handed_over) return taken_by_program;
  functions = found;
  const CUptiResult result = functions.subscribe(&subscriber, on_callback, reinterpret_cast<void*>(listener));
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) return "another tool holds it";
  if (result != CUPTI_SUCCESS) return text("{} refused with error {}", *library, static_cast<int>(result));
  switch_locked(wanted, true);
  pthread_atfork(nullptr, nullptr, [] { active = false; });
  active = true;
  return {};
}

void enable(Filter wanted) { switch_callbacks(wanted, true); }

void disable(Filter unwanted) {
  switch_callbacks(unwanted, false);
  ++generations;
}

uint32_t generation() { return generations.load(std::memory_order_relaxed); }

bool hand_over() {
  if (handed_over.exchange(true)) return false;
  const std::lock_guard lock(changing);
  if (!active.exchange(false)) return false;
  functions.unsubscribe(subscriber);
  ++generations;
  return true;
}

bool is_active() { return active.load(std::memory_order_relaxed); }

}  // namespace cudawatch::cupti
