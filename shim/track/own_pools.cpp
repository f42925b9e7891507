#include "shim/track/own_pools.h"

namespace cudawatch {

// NVTX says that a heap's handle is its address. One that lies at the start of another gets the next free number.
void OwnPools::after(Call&, const event::AddHeap& add) {
  if (!is_on_) return;
  is_used_ = true;
  const auto heaps = heaps_.lock();
  *add.handle = add.address;
  while (!heaps->try_emplace(*add.handle, Heap{add.address, add.bytes}).second) ++*add.handle;
}

std::optional<OwnPools::Heap> OwnPools::find_heap(uint64_t handle) {
  if (handle == event::whole_process) return Heap{0, UINT64_MAX};
  const auto heaps = heaps_.lock();
  const auto found = heaps->find(handle);
  return found != heaps->end() ? std::optional(found->second) : std::nullopt;
}

void OwnPools::after(Call& call, const event::ResetHeap& reset) {
  const std::optional<Heap> heap = find_heap(reset.heap);
  if (!heap) return;
  if (reset.heap != event::whole_process) end_heaps(reset.heap + 1, heap->address + heap->bytes);
  end_regions(call, heap->address, heap->bytes);
}

void OwnPools::after(Call& call, const event::RemoveHeap& remove) {
  if (remove.heap == event::whole_process) return;
  after(call, event::ResetHeap{remove.heap});
  heaps_.lock()->erase(remove.heap);
}

void OwnPools::after(Call& call, const event::AddRegion& add) {
  if (!is_on_ || add.bytes == 0 || !find_heap(add.heap)) return;
  const std::optional<Site> block = memory_.site_at(add.address);
  if (!block || !is_on_device(block->record->kind)) return;
  // What lies inside a framework's tensor is counted already.
  const ContextRecord& context = *block->context->record;
  if (is_framework(block->record->owner) && context.follows(block->record->owner)) return;
  if (!is_used()) is_used_ = true;
  // A region under it has become a heap itself, or was given back untold.
  end_regions(call, add.address, add.bytes);
  regions_.lock()->insert({add.address, {add.bytes, block->context}});
  contents_.after(call, event::AllocateTensor{Library::program, context.device, add.address, add.bytes});
}

void OwnPools::after(Call& call, const event::ResizeRegion& resize) {
  uint64_t old_bytes = 0;
  {
    const auto regions = regions_.lock();
    const auto found = regions->find(resize.address);
    if (found == regions->end()) return;
    old_bytes = found->second.bytes;
  }
  if (resize.bytes > old_bytes) end_regions(call, resize.address + old_bytes, resize.bytes - old_bytes);
  (*regions_.lock())[resize.address].bytes = resize.bytes;
  memory_.tensors.resize(resize.address, resize.bytes);
}

void OwnPools::after(Call& call, const event::RemoveRegion& remove) {
  const bool was_known = regions_.lock()->erase(remove.address) != 0;
  if (was_known) contents_.after(call, event::FreeTensor{remove.address});
}

// PoolContents takes their tensors out of the model.
void OwnPools::on(const event::ContextClosed& closed) {
  if (!closed.owns_memory) return;
  std::erase_if(*regions_.lock(), [&](const auto& entry) { return entry.second.context == &closed.context.model; });
}

void OwnPools::end_block(Call& call, uint64_t address, uint64_t bytes) {
  end_heaps(address, address + bytes);
  end_regions(call, address, bytes);
}

void OwnPools::end_heaps(uint64_t first_handle, uint64_t end) {
  const auto heaps = heaps_.lock();
  auto heap = heaps->lower_bound(first_handle);
  while (heap != heaps->end() && heap->first < end) heap = heaps->erase(heap);
}

// All that overlap the range.
void OwnPools::end_regions(Call& call, uint64_t address, uint64_t bytes) {
  std::vector<uint64_t> ended;
  {
    const auto regions = regions_.lock();
    auto region = regions->lower_bound(address);
    if (region != regions->begin() && address - std::prev(region)->first < std::prev(region)->second.bytes) {
      ended.push_back(std::prev(region)->first);
      regions->erase(std::prev(region));
    }
    for (; region != regions->end() && region->first - address < bytes; region = regions->erase(region)) {
      ended.push_back(region->first);
    }
  }
  // Outside the lock, since a new stack may need the loader's.
  for (const uint64_t each : ended) contents_.after(call, event::FreeTensor{each});
}

}  // namespace cudawatch
