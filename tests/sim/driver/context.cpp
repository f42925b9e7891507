// Contexts, and each thread's stack of them.
#include "tests/sim/driver/state.h"

namespace sim {
namespace {

constexpr uint64_t context_overhead = 520 * MiB;
// A program that never waits for the device still learns of a fault in the end.
constexpr std::chrono::milliseconds fault_delay{300};

CUcontext handle_of(const Ref<Context>& context) { return driver().contexts.handle_of(context); }

void start(const Ref<Context>& context) {
  Device& device = *context->device;
  require(!device.faulted, CUDA_ERROR_DEVICE_UNAVAILABLE);
  require(device.free_bytes() >= context_overhead, CUDA_ERROR_OUT_OF_MEMORY);
  device.own_bytes += context_overhead;
  *context = {.device = &device, .alive = true, .id = ++driver().last_id, .flags = context->flags};
  context->legacy_stream = make_stream(context, CU_STREAM_DEFAULT);
  driver().contexts.add(context);
  notify_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, handle_of(context));
}

// Pool memory and memory from cuMemCreate outlive the context.
void stop(const Ref<Context>& context) {
  if (!context->alive) return;
  notify_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, handle_of(context));
  drain(*context);
  if (!std::exchange(context->alive, false)) return;
  abandon_captures(*context);
  Driver& state = driver();
  const auto is_inside = [&](const auto& object) { return object.context == context; };
  std::erase_if(state.allocations, [&](const auto& entry) { return is_inside(entry.second); });
  state.arrays.remove_if(is_inside);
  state.mipmaps.remove_if(is_inside);
  state.streams.remove_if(is_inside);
  state.events.remove_if(is_inside);
  state.functions.remove_if(is_inside);
  state.kernels.remove_if([&](Kernel& kernel) {
    kernel.functions.erase(context.get());
    const Ref<Library> module = state.modules.find(static_cast<CUmodule>(const_cast<void*>(kernel.owner)));
    return module && is_inside(*module);
  });
  state.modules.remove_if(is_inside);
  context->small_allocations = {};
  context->legacy_stream = nullptr;
  context->thread_streams.clear();
  context->device->own_bytes -= context_overhead;
}

void push(CUcontext handle) {
  Thread& thread = this_thread();
  driver().contexts.at(handle);
  require(thread.depth < thread.contexts.size(), CUDA_ERROR_OUT_OF_MEMORY);
  thread.contexts[thread.depth++] = handle;
}

void create(CUcontext* result, unsigned flags, CUdevice device) {
  const auto context = std::make_shared<Context>(Context{.device = &device_at(device), .flags = flags});
  require(result != nullptr);
  start(context);
  *result = handle_of(context);
  push(*result);
}

// The given context or else the current one, whether it has faulted or not.
Ref<Context> named_context(CUcontext handle) {
  if (handle) return driver().contexts.at(handle);
  require(this_thread().context() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  Ref<Context> context = driver().contexts.find(this_thread().context());
  require(context != nullptr, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

void synchronize(const Ref<Context>& context) {
  require_usable(*context);
  for (const Ref<Capture>& capture : driver().captures) {
    if (capture->streams.front()->context == context) forbid_if_capturing(*capture->streams.front());
  }
  drain(*context);
  report_fault(*context);
  trim_pools_to_thresholds();
}

}  // namespace

void require_usable(Context& context) {
  require(context.alive, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  if (context.fault && (context.fault_known || Clock::now() > context.fault_time + fault_delay)) report_fault(context);
}

Ref<Context> current_context() {
  Ref<Context> context = named_context(nullptr);
  require_usable(*context);
  return context;
}

void serve(const cuDevicePrimaryCtxRetain_params& p) {
  Device& device = device_at(p.dev);
  out(p.pctx) = handle_of(device.primary);
  if (!device.primary->alive) start(device.primary);
  ++device.primary_users;
}

void serve(const cuDevicePrimaryCtxRelease_v2_params& p) {
  Device& device = device_at(p.dev);
  require(device.primary_users > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--device.primary_users == 0) stop(device.primary);
}

void serve(const cuDevicePrimaryCtxReset_v2_params& p) { stop(device_at(p.dev).primary); }

void serve(const cuDevicePrimaryCtxGetState_params& p) {
  out(p.flags) = device_at(p.dev).primary->flags;
  out(p.active) = device_at(p.dev).primary->alive;
}

void serve(const cuCtxCreate_v2_params& p) { create(p.pctx, p.flags, p.dev); }
void serve(const cuCtxCreate_v3_params& p) { create(p.pctx, p.flags, p.dev); }
void serve(const cuCtxCreate_v4_params& p) { create(p.pctx, p.flags, p.dev); }

void serve(const cuCtxDestroy_v2_params& p) {
  require(p.ctx != nullptr);
  const Ref<Context> context = driver().contexts.at(p.ctx);
  require(context != context->device->primary, CUDA_ERROR_INVALID_CONTEXT);
  stop(context);
  driver().contexts.remove(p.ctx);
  if (this_thread().context() == p.ctx) --this_thread().depth;
}

void serve(const cuCtxDetach_params& p) { serve(cuCtxDestroy_v2_params{p.ctx}); }

void serve(const cuCtxPushCurrent_v2_params& p) { push(p.ctx); }

void serve(const cuCtxPopCurrent_v2_params& p) {
  require(this_thread().depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (p.pctx) *p.pctx = this_thread().context();
  --this_thread().depth;
}

void serve(const cuCtxSetCurrent_params& p) {
  if (p.ctx) driver().contexts.at(p.ctx);
  if (this_thread().depth > 0) --this_thread().depth;
  if (p.ctx) push(p.ctx);
}

void serve(const cuCtxGetCurrent_params& p) { out(p.pctx) = this_thread().context(); }
void serve(const cuCtxGetDevice_params& p) { out(p.device) = named_context(nullptr)->device->number; }
void serve(const cuCtxGetDevice_v2_params& p) { out(p.device) = named_context(p.ctx)->device->number; }

void serve(const cuCtxEnablePeerAccess_params& p) {
  require(current_context()->device != driver().contexts.at(p.peerContext)->device, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
}

// No device code runs, so no limit is ever reached.
void serve(const cuCtxSetLimit_params&) { current_context(); }

void serve(const cuCtxSynchronize_params&) { synchronize(named_context(nullptr)); }
void serve(const cuCtxSynchronize_v2_params& p) { synchronize(named_context(p.ctx)); }

}  // namespace sim
