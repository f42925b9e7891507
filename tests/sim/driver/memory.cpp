// Blocks, and plain, pitched, managed and pinned allocations.
#include <sys/mman.h>

#include "tests/sim/driver/state.h"

namespace sim {
namespace {

constexpr uint64_t heap_alignment = 512;
constexpr uint64_t largest_on_host = uint64_t{1} << 38;

Ref<Block> addressed_block(Device& device, uint64_t size, uint64_t step) {
  require(size <= device.total_bytes, CUDA_ERROR_OUT_OF_MEMORY);  // before rounding can wrap it
  auto block = std::make_shared<Block>(&device, round_up(size, step));
  block->address = driver().addresses.take(block->size);
  return block;
}

// Freeing anything but a pool's memory waits for the device, so it is one of the calls that report a fault.
void free_at(uint64_t address, std::initializer_list<MemoryKind> kinds, CUresult otherwise) {
  const Ref<Context> context = current_context();
  forbid_during_capture();
  if (address == 0) return;
  if (const Allocation* known = allocation_at(address); !known || !known->pool) {
    drain(*context);
    report_fault(*context);
  }
  const Allocation* allocation = allocation_at(address);
  require(allocation && allocation->address == address, otherwise);
  require(std::find(kinds.begin(), kinds.end(), allocation->kind) != kinds.end(), otherwise);
  if (allocation->pool) return free_pooled(*allocation);
  release(*allocation);
}

}  // namespace

Block::Block(Device* owner, uint64_t bytes) : device(owner), size(bytes), id(++driver().last_id) {
  if (!device) return;
  require(size <= device->free_bytes(), CUDA_ERROR_OUT_OF_MEMORY);
  device->own_bytes += size;
}

Block::~Block() {
  if (device) device->own_bytes -= size;
  if (address) driver().addresses.give(address, size);
  if (contents_) munmap(contents_, size);
}

char* Block::contents() {
  if (!contents_) {
    void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(mapped != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    contents_ = static_cast<char*>(mapped);
  }
  return contents_;
}

Allocation* allocation_at(uint64_t address) {
  const auto next = driver().allocations.upper_bound(address);
  if (next == driver().allocations.begin()) return nullptr;
  Allocation& allocation = std::prev(next)->second;
  return address - allocation.address < allocation.size ? &allocation : nullptr;
}

Allocation& add_allocation(Allocation allocation) {
  allocation.id = ++driver().last_id;
  const uint64_t address = allocation.address;
  return driver().allocations.emplace(address, std::move(allocation)).first->second;
}

Allocation& allocate_in(Heap& heap, Device& device, uint64_t size, uint64_t growth_step, MemoryKind kind) {
  require(size <= device.total_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  uint64_t address = heap.gaps.take(round_up(size, heap_alignment));
  if (address == 0) {
    const Ref<Block> added = addressed_block(device, size, growth_step);
    heap.blocks[added->address] = added;
    heap.gaps.give(added->address, added->size, added->address, added->address + added->size);
    address = heap.gaps.take(round_up(size, heap_alignment));
  }
  const Ref<Block> block = std::prev(heap.blocks.upper_bound(address))->second;
  ++block->pieces;
  return add_allocation({.address = address, .size = size, .kind = kind, .block = block, .heap = &heap});
}

uint64_t allocate_on_device(uint64_t size, MemoryKind kind) {
  const Ref<Context> context = current_context();
  forbid_during_capture();
  require(size > 0);
  if (size >= block_size) {
    const Ref<Block> block = addressed_block(*context->device, size, block_size);
    return add_allocation({block->address, size, kind, block, context}).address;
  }
  Allocation& allocation = allocate_in(context->small_allocations, *context->device, size, block_size, kind);
  allocation.context = context;
  return allocation.address;
}

uint64_t allocate_on_host(uint64_t size, MemoryKind kind) {
  const Ref<Context> context = current_context();
  forbid_during_capture();
  require(size <= largest_on_host, CUDA_ERROR_OUT_OF_MEMORY);
  if (size == 0) return 0;
  const auto block = std::make_shared<Block>(nullptr, round_up(size, block_size));
  return add_allocation({reinterpret_cast<uint64_t>(block->contents()), size, kind, block, context}).address;
}

void drop_block(Heap& heap, uint64_t address) {
  heap.gaps.remove(address);
  heap.blocks.erase(address);
}

void release(const Allocation& allocation) {
  const uint64_t address = allocation.address;
  if (Heap* heap = allocation.heap) {
    Block& block = *allocation.block;
    heap->gaps.give(address, round_up(allocation.size, heap_alignment), block.address, block.address + block.size);
    if (--block.pieces == 0 && !allocation.pool) drop_block(*heap, block.address);
  }
  driver().allocations.erase(address);
}

void serve(const cuMemGetInfo_v2_params& p) {
  const Device& device = *current_context()->device;
  if (p.free) *p.free = device.free_bytes();
  if (p.total) *p.total = device.total_bytes;
}

void serve(const cuMemAlloc_v2_params& p) {
  CUdeviceptr& result = out(p.dptr);
  result = allocate_on_device(p.bytesize, MemoryKind::device);
}

// The 32-bit form, which no 64-bit context accepts.
void serve(const cuMemAlloc_params&) { throw Failure{CUDA_ERROR_INVALID_CONTEXT}; }

void serve(const cuMemAllocPitch_v2_params& p) {
  require(p.ElementSizeBytes == 4 || p.ElementSizeBytes == 8 || p.ElementSizeBytes == 16);
  const uint64_t pitch = round_up(p.WidthInBytes, heap_alignment);
  uint64_t size = 0;
  require(pitch >= p.WidthInBytes && !__builtin_mul_overflow(pitch, p.Height, &size), CUDA_ERROR_OUT_OF_MEMORY);
  out(p.pPitch) = pitch;
  serve(cuMemAlloc_v2_params{p.dptr, size});
}

void serve(const cuMemAllocManaged_params& p) {
  require(p.dptr && p.bytesize > 0 && (p.flags == CU_MEM_ATTACH_GLOBAL || p.flags == CU_MEM_ATTACH_HOST));
  *p.dptr = allocate_on_host(p.bytesize, MemoryKind::managed);
}

void serve(const cuMemFree_v2_params& p) {
  free_at(p.dptr, {MemoryKind::device, MemoryKind::managed, MemoryKind::pooled, MemoryKind::graph},
          CUDA_ERROR_INVALID_VALUE);
}

void serve(const cuMemAllocHost_v2_params& p) {
  void*& result = out(p.pp);
  result = reinterpret_cast<void*>(allocate_on_host(p.bytesize, MemoryKind::pinned));
}

void serve(const cuMemHostAlloc_params& p) { serve(cuMemAllocHost_v2_params{p.pp, p.bytesize}); }

void serve(const cuMemFreeHost_params& p) {
  free_at(reinterpret_cast<uint64_t>(p.p), {MemoryKind::pinned}, CUDA_ERROR_INVALID_VALUE);
}

void serve(const cuMemHostRegister_v2_params& p) {
  const Ref<Context> context = current_context();
  forbid_during_capture();
  const auto address = reinterpret_cast<uint64_t>(p.p);
  require(address != 0 && p.bytesize > 0);
  const auto next = driver().allocations.lower_bound(address);
  const bool overlaps = next != driver().allocations.end() && next->first - address < p.bytesize;
  require(!overlaps && !allocation_at(address), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  add_allocation({address, p.bytesize, MemoryKind::registered, std::make_shared<Block>(nullptr, p.bytesize), context});
}

void serve(const cuMemHostUnregister_params& p) {
  free_at(reinterpret_cast<uint64_t>(p.p), {MemoryKind::registered}, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

}  // namespace sim
