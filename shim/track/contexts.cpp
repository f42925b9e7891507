#include "shim/track/contexts.h"

namespace cudawatch {
namespace {

bool is_primary_active(CUdevice device) {
  unsigned flags = 0;
  int active = 1;
  driver.cuDevicePrimaryCtxGetState(device, &flags, &active);
  return active != 0;
}

ContextEnd end_by(const Call& call) {
  if (call.api() == "cudaDeviceReset") return ContextEnd::device_reset;
  if (call.symbol().starts_with("cuDevicePrimaryCtxReset")) return ContextEnd::primary_reset;
  return call.symbol().starts_with("cuDevicePrimaryCtxRelease") ? ContextEnd::last_release : ContextEnd::destroy;
}

}  // namespace

ContextRecord Contexts::describe(CUdevice device) const {
  const auto attribute = [&](CUdevice_attribute which) { return static_cast<uint32_t>(attribute_of(device, which)); };
  ContextRecord record{.device = device};
  driver.cuDeviceGetName(record.device_name.data(), static_cast<int>(record.device_name.size()) - 1, device);
  record.limits = {
      .grid = {attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X), attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
               attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
      .block = {attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X), attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
      .threads_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .registers_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
      .shared_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
      .shared_per_block_opt_in = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
      .multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .compute_capability = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)};
  size_t total = 0;
  driver.cuDeviceTotalMem_v2(&total, device);
  record.capacity_bytes = std::min<uint64_t>(total, options_.memory_limit.value_or(total));
  return record;
}

ContextRef Contexts::open(CUcontext handle, CUdevice device, bool is_wrapped, StackId stack) {
  return registry_.find_or_add(handle, [&](uint32_t serial) {
    ContextRecord record = describe(device);
    record.primary = registry_.primary_of(device) == handle ? 1 : 0;
    auto context = std::make_shared<LiveContext>(handle, device, model_.contexts.open(record), serial);
    context->is_under_mps = attribute_of(device, CU_DEVICE_ATTRIBUTE_MPS_ENABLED) != 0;
    listeners_.opened({*context, is_wrapped, stack});
    return context;
  });
}

ContextRef Contexts::close(Call& call, CUcontext handle, bool owns_memory) {
  ContextRef context = registry_.find(handle);
  if (!context) return nullptr;
  const StackId stack = call.stack();
  {
    const std::lock_guard lock(context->visit);
    if (std::exchange(context->closed, true)) return nullptr;
  }
  {
    const RelaxedCapture relaxed;
    std::optional<InContext> current;
    const bool already_gone = call.has_result() || !current.emplace(handle);
    listeners_.closing({*context, already_gone, owns_memory});
  }
  registry_.remove(handle);
  listeners_.closed({*context, owns_memory, stack, end_by(call)});
  return context;
}

// One thread's last release and another's retain would otherwise be seen in the wrong order.
std::unique_lock<std::mutex> Contexts::lock_primary(Call& call, CUdevice device) {
  call.stack();  // not under the lock
  return std::unique_lock(primary_changes_[static_cast<unsigned>(device) % primary_changes_.size()]);
}

void Contexts::after(Call& call, const event::CreateContext& create) {
  if (!call.succeeded()) return;
  if (const ContextRef stale = close(call, *create.created)) stale->destroyed = true;
  open(*create.created, create.device, call.is_wrapped(), call.stack());
  // All of a device's count in one record, or each would stand alone and they could not be seen to pile up.
  model_.memory.add(
      *model_.contexts.first_on(create.device),
      {.kind = Kind::context, .address = number_of(*create.created), .stack = call.stack(), .is_handle = true});
}

Contexts::Change Contexts::before(Call& call, const event::DestroyContext& destroy) {
  // The driver refuses to destroy a primary context this way.
  const ContextRef known = registry_.find(destroy.handle);
  if (known && registry_.primary_of(known->device) == destroy.handle) return {};
  return {.closed = close(call, destroy.handle)};
}

void Contexts::after(Call& call, const event::AttachContext&) {
  if (LiveContext* context = call.succeeded() ? call.context() : nullptr) ++context->attach_count;
}

Contexts::Change Contexts::before(Call& call, const event::DetachContext& detach) {
  const ContextRef context = registry_.find(detach.handle);
  return context && --context->attach_count < 0 ? before(call, event::DestroyContext{detach.handle}) : Change();
}

// Its memory, the marks' counters included, is the primary context's, and lives on.
void Contexts::before(Call& call, const event::DestroyGreenContext& destroy) {
  CUcontext handle = nullptr;
  if (call.is_wrapped() && driver.cuCtxFromGreenCtx(&handle, destroy.handle) == CUDA_SUCCESS)
    close(call, handle, false);
}

void Contexts::after(Call& call, const event::RetainPrimaryContext& retain, Change) {
  if (!call.succeeded() || registry_.find(*retain.created)) return;
  registry_.set_primary(retain.device, *retain.created);
  open(*retain.created, retain.device, call.is_wrapped(), call.stack());
}

void Contexts::after(Call& call, const event::ReleasePrimaryContext& release, Change) {
  if (!call.succeeded() || is_primary_active(release.device)) return;
  if (const ContextRef context = close(call, registry_.primary_of(release.device))) context->destroyed = true;
}

Contexts::Change Contexts::before(Call& call, const event::ResetPrimaryContext& reset) {
  return {lock_primary(call, reset.device), close(call, registry_.primary_of(reset.device))};
}

ContextRef Contexts::adopt(CUcontext current, bool is_wrapped) {
  CUdevice device = 0;
  if (driver.cuCtxGetDevice(&device) != CUDA_SUCCESS) return nullptr;
  if (registry_.primary_of(device) == current && !is_primary_active(device)) return nullptr;
  return open(current, device, is_wrapped, StackId::none);
}

Context& Contexts::record_for(CUdevice device) {
  for (const ContextRef& context : registry_.all()) {
    if (context->device == device) return context->model;
  }
  Context* earlier = model_.contexts.first_on(device);
  return earlier != nullptr ? *earlier : model_.contexts.open(describe(device));
}

}  // namespace cudawatch
