#include "shim/checks/guard/api_emulation.h"
#include "core/topics.h"

namespace cudawatch {
namespace {

CUmemoryPool default_pool_of(CUdevice device) {
  CUmemoryPool pool = nullptr;
  driver.cuDeviceGetDefaultMemPool(&pool, device);
  return pool;
}

void correct(const Guarded& guarded, CUpointer_attribute attribute, void* answer) {
  const auto store = [&](uint64_t value) { std::memcpy(answer, &value, sizeof value); };
  const bool pooled = guarded.buffer.kind == Kind::pooled;
  if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) store(guarded.buffer.address);
  if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE) store(guarded.buffer.bytes);
  if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT && !pooled) store(number_of(guarded.context.load()));
  if (attribute == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE && pooled) store(number_of(default_pool_of(guarded.device)));
}

}  // namespace

void ApiEmulation::after(Call& call, const event::GetPointerAttributes& get) {
  const GuardedRef guarded = guards_.live_at(get.pointer);
  if (!guarded || !call.succeeded()) return;
  for (unsigned i = 0; i < get.count; ++i) correct(*guarded, get.attributes[i], get.answers[i]);
}

// Virtual memory refuses the one attribute that can be set.
void ApiEmulation::before(Call& call, const event::SetPointerAttribute& set) {
  if (set.attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && guards_.live_at(set.pointer)) call.answer(CUDA_SUCCESS);
}

void ApiEmulation::after(Call& call, const event::GetAddressRange& get) {
  const GuardedRef guarded = guards_.live_at(get.pointer);
  if (!guarded || !call.succeeded()) return;
  if (get.start != nullptr) *get.start = guarded->buffer.address;
  if (get.bytes != nullptr) *get.bytes = guarded->buffer.bytes;
}

void ApiEmulation::after(Call& call, const event::EnablePeerAccess& enable) {
  CUdevice peer = 0, owner = 0;
  if (!call.succeeded() || driver.cuCtxGetDevice(&peer) != CUDA_SUCCESS) return;
  const InContext in_owner(enable.peer);
  if (in_owner && driver.cuCtxGetDevice(&owner) == CUDA_SUCCESS) guards_.grant_access(owner, peer);
}

void ApiEmulation::after(Call& call, const event::SetPoolAccess& set) {
  if (!call.succeeded()) return;
  CUdevice owner = 0;
  while (default_pool_of(owner) != nullptr && default_pool_of(owner) != set.pool) ++owner;
  if (default_pool_of(owner) != set.pool) return;
  for (const CUmemAccessDesc& grant : set.grants) {
    if (grant.location.type == CU_MEM_LOCATION_TYPE_DEVICE && grant.flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) {
      guards_.grant_access(owner, grant.location.id);
    }
  }
}

void ApiEmulation::before(Call& call, const event::GetIpcHandle& get) {
  const GuardedRef guarded = guards_.live_at(get.pointer);
  if (!guarded || get.created == nullptr || guarded->buffer.kind == Kind::pooled) return;
  call.answer(guards_.share(*guarded, *get.created));
}

void ApiEmulation::before(Call& call, const event::OpenIpcHandle& open) {
  if (open.created == nullptr || !is_guarded_handle(open.handle)) return;
  if (const LiveContext* context = call.context())
    call.answer(imports_.open(open.handle, context->device, *open.created));
}

void ApiEmulation::before(Call& call, const event::CloseIpcHandle& close) {
  if (const std::optional<CUresult> result = imports_.close(close.pointer)) call.answer(*result);
}

// A buffer cannot be moved once the program has its address, so all that is left is to say why.
void ApiEmulation::after(Call& call, const event::CreateTexture& create) {
  const GuardedRef guarded = guards_.live_at(create.pointer);
  if (!guarded || guarded->buffer.address % texture_alignment == 0 || call.succeeded()) return;
  Finding finding =
      make_finding(Rule::coverage, "a texture was refused, because --guard aligned its buffer too loosely",
                   text("rerun with --guard-align {}", texture_alignment));
  finding.topic = topics::guard_texture;
  finding.stack = call.stack();
  finding.stack_label = "called";
  call.explain(std::move(finding));
}

}  // namespace cudawatch
