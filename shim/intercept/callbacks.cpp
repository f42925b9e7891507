// CUPTI's callbacks: runtime calls, the results of driver calls that have no wrapper, and calls that bypassed theirs.
#include "shim/intercept/callbacks.h"

#include "shim/decode/runtime.h"
#include "shim/intercept/driver_wrappers.h"
#include "shim/intercept/sources.h"
#include "shim/platform/callback_switches.h"

namespace cudawatch {
namespace {

using cupti::Api;

// Frameworks make these by the thousand, and their failures are answers.
constexpr std::string_view chatter[] = {
    "CtxGet",         "CtxPush",           "CtxPop",          "CtxSetCurrent", "DeviceGet",   "GetDevice",
    "StreamGet",      "FuncGet",           "KernelGet",       "PointerGet",    "PoolGet",     "NodeGet",
    "GraphGet",       "Occupancy",         "IsCapturing",     "CaptureMode",   "GetError",    "LastError",
    "GetProcAddress", "EntryPoint",        "GetExportTable",  "GetVersion",    "ChannelDesc", "StreamWriteValue",
    "GetKernel",      "CallConfiguration", "TensorMapEncode",
};

// Code that bypasses the wrappers has to make one of these before it can do much else.
constexpr std::string_view witnesses[] = {"cuInit", "cuDevicePrimaryCtxRetain", "cuCtxCreate", "cuModuleLoad",
                                          "cuModuleGetFunction"};

bool holds_any(std::string_view name, std::span<const std::string_view> parts) {
  return std::any_of(parts.begin(), parts.end(), [&](std::string_view part) { return contains(name, part); });
}

void leave_failed_runtime(Thread& thread, const cupti::Event& callback) {
  event::RuntimeFailure failure = decode::runtime_failure(callback);
  const std::optional<event::RefusedCopy> copy = decode::refused_copy(callback);
  if (copy) failure.copy = &*copy;
  leave_runtime(thread, callback.result, failure);
}

void on_runtime_callback(Thread& thread, const cupti::Event& callback) {
  if (is_error_read(callback.api, callback.id)) {
    if (callback.result != 0) note_error_read(thread);
  } else if (callback.entering) {
    if (!enter_runtime(thread, {callback.name, callback.symbol, callback.correlation, true, cupti::generation()})) {
      if (thread.runtime.symbol == nullptr) thread.runtime.symbol = callback.symbol;
    }
  } else if (thread.runtime.from_cupti && thread.runtime.correlation == callback.correlation) {
    callback.result != 0 ? leave_failed_runtime(thread, callback) : leave_runtime(thread, 0, {});
  }
  if (!callback.entering && is_plain_launch(callback.api, callback.id)) count_runtime_launch(thread);
}

void on_driver_callback(Thread& thread, const cupti::Event& callback) {
  const Row* row = row_with_callback(callback.id);
  if (callback.entering) {
    thread.begin_driver_call();
    if (row == nullptr) return;
    note_bypass(row->name);
    if (row->announce != nullptr) observe(thread, {row->name, row->announce}, callback.parameters, CUDA_SUCCESS);
  } else if (row != nullptr || callback.result != 0) {
    observe(thread, row != nullptr ? *row : Row{callback.name}, callback.parameters,
            static_cast<CUresult>(callback.result));
  }
}

}  // namespace

void on_callback(const cupti::Event& callback) noexcept {
  if (Thread* thread = Thread::available()) {
    callback.api == Api::runtime ? on_runtime_callback(*thread, callback) : on_driver_callback(*thread, callback);
  }
}

bool is_wrapped(Api api, uint32_t id, std::string_view) {
  return api == Api::driver && row_with_callback(id) != nullptr;
}

bool is_wanted_beside_wrappers(Api api, uint32_t id, std::string_view name) {
  if (is_wrapped(api, id, name)) return holds_any(name, witnesses);
  // CUPTI reports a <<<...>>> launch as cudaLaunchKernel too.
  return !name.starts_with("__") && !holds_any(name, chatter);
}

}  // namespace cudawatch
