#include "shim/track/pool_contents.h"

#include "core/framework_caches.h"

namespace cudawatch {

PoolContents::PoolContents(Model& model, bool is_on, Stacks& stacks, const Captures& captures, Contexts& contexts)
    : model_(model), is_on_(is_on), stacks_(stacks), captures_(captures), contexts_(contexts) {
  if (is_on) model.journal.set(follows_pools);
}

void PoolContents::after(Call& call, const event::AllocateTensor& allocate) {
  if (!is_on_) return;
  NewTensor tensor{allocate.pool, allocate.address, allocate.bytes};
  tensor.stack = stacks_.of_tensor(call.thread, call.frame, tensor.layer);
  tensor.scope = call.scope();
  tensor.in_capture = captures_.any();
  const LiveContext* current = call.known_context();
  const CUdevice device = allocate.device.value_or(current != nullptr ? current->device : 0);
  model_.memory.tensors.add(
      current != nullptr && current->device == device ? current->model : contexts_.record_for(device), tensor);
}

void PoolContents::after(Call& call, const event::FreeTensor& free) {
  Tensors& tensors = model_.memory.tensors;
  tensors.remove(free.address, tensors.is_watched(free.address) ? call.stack() : StackId::none);
}

bool PoolContents::takes_each_from_the_driver(Library framework, Kind kind) {
  if (kind == Kind::pooled)
    return framework == Library::pytorch || framework == Library::cupy || framework == Library::jax;
  return kind == Kind::plain && is_cache_off(framework);
}

void PoolContents::after(Call& call, const event::Allocate& allocate) {
  const Library owner = allocate.growth.owner;
  if (!is_on_ || owner == Library::program || !allocate.made_device_buffer()) return;
  const NewAllocation& made = allocate.made;
  NewTensor tensor{owner, made.address, made.bytes, made.stack};
  if (!takes_each_from_the_driver(owner, made.kind)) {
    if (owner != Library::cupy || call.thread.get<CupyHook>().state == CupyHook::State::tried) return;
    // CuPy asks the driver for exactly one array at a time.
    has_cupy_ = tensor.is_guessed = true;
  }
  tensor.layer = hosts::stack_key().layer;
  tensor.scope = made.scope;
  model_.memory.tensors.add(*allocate.counted_in, tensor);
}

void PoolContents::before(Call& call, const event::Free& free) {
  if (call.is_wrapped()) after(call, event::FreeTensor{free.pointer});
}

// CuPy lets go of the GIL to launch its own kernels, and holds no lock. Under any other call one of the two may not
// hold.
void PoolContents::offer_cupy_hook(Call& call, const event::Launch& launch) {
  CupyHook& hook = call.thread.get<CupyHook>();
  if (hook.state != CupyHook::State::absent || launch.work == nullptr || !call.is_wrapped() ||
      call.thread.is_in_runtime_call())
    return;
  const Launch& made = launch.work->launch;
  if (!made.kernel->symbol.starts_with("_Z") && model_.stacks.origin(made.stack).owner == Library::cupy)
    hook.state = CupyHook::State::wanted;
}

void PoolContents::on(const event::ContextClosed& closed) {
  if (closed.owns_memory) model_.memory.tensors.remove_all_of(closed.context.model);
}

}  // namespace cudawatch
