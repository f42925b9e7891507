// The virtual memory API. A block lives while it has a handle or a mapping.
#include <fcntl.h>

#include "tests/sim/driver/state.h"

namespace sim {
namespace {

bool is_whole_blocks(uint64_t value) { return value > 0 && value % block_size == 0; }

Physical& physical_at(CUmemGenericAllocationHandle handle) {
  const auto found = driver().physical.find(handle);
  require(found != driver().physical.end() && found->second.references > 0);
  return found->second;
}

void forget_if_unused(CUmemGenericAllocationHandle handle) {
  const Physical& physical = driver().physical.at(handle);
  if (physical.references == 0 && physical.block.use_count() == 1) driver().physical.erase(handle);
}

// The mappings that exactly fill a range.
std::vector<Allocation*> mappings_in(uint64_t address, uint64_t size) {
  std::vector<Allocation*> mappings;
  for (const uint64_t end = address + size; address < end; address += mappings.back()->size) {
    Allocation* mapping = allocation_at(address);
    require(mapping && mapping->kind == MemoryKind::mapped && mapping->address == address);
    require(mapping->size <= end - address);
    mappings.push_back(mapping);
  }
  return mappings;
}

bool has_mappings(uint64_t address, uint64_t size) {
  const auto next = driver().allocations.lower_bound(address);
  return allocation_at(address) || (next != driver().allocations.end() && next->first < address + size);
}

}  // namespace

void serve(const cuMemGetAllocationGranularity_params& p) { out(p.granularity) = block_size; }

void serve(const cuMemAddressReserve_params& p) {
  require(p.ptr && is_whole_blocks(p.size) && (p.alignment & (p.alignment - 1)) == 0);
  const uint64_t step = std::max<uint64_t>(p.alignment, block_size);
  const uint64_t taken = p.size + step - block_size;
  const uint64_t start = driver().addresses.take(taken);
  require(start != 0, CUDA_ERROR_OUT_OF_MEMORY);
  *p.ptr = round_up(start, step);
  driver().reservations[*p.ptr] = {start, taken};
}

void serve(const cuMemAddressFree_params& p) {
  require(driver().reservations.contains(p.ptr) && !has_mappings(p.ptr, p.size));
  const auto [start, taken] = driver().reservations.extract(p.ptr).mapped();
  driver().addresses.give(start, taken);
}

void serve(const cuMemCreate_params& p) {
  require(p.handle && p.prop && is_whole_blocks(p.size) && p.prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  const auto block = std::make_shared<Block>(&device_at(p.prop->location.id), p.size);
  driver().physical[block->id] = {block, *p.prop};
  *p.handle = block->id;
}

void serve(const cuMemRelease_params& p) {
  --physical_at(p.handle).references;
  forget_if_unused(p.handle);
}

void serve(const cuMemRetainAllocationHandle_params& p) {
  const Allocation* mapping = allocation_at(reinterpret_cast<uint64_t>(p.addr));
  require(mapping && mapping->kind == MemoryKind::mapped);
  out(p.handle) = mapping->block->id;
  ++driver().physical.at(*p.handle).references;
}

// Only within one process, and with descriptors.
void serve(const cuMemExportToShareableHandle_params& p) {
  require((physical_at(p.handle).properties.requestedHandleTypes & p.handleType) != 0);
  const int descriptor = out(static_cast<int*>(p.shareableHandle)) = open("/dev/null", O_RDONLY | O_CLOEXEC);
  driver().exported[descriptor] = p.handle;
}

void serve(const cuMemImportFromShareableHandle_params& p) {
  const auto found = driver().exported.find(static_cast<int>(reinterpret_cast<intptr_t>(p.osHandle)));
  require(found != driver().exported.end());
  ++physical_at(out(p.handle) = found->second).references;
}

void serve(const cuMemMap_params& p) {
  const Ref<Block>& block = physical_at(p.handle).block;
  require(p.offset == 0 && p.size == block->size, CUDA_ERROR_NOT_SUPPORTED);
  const auto next = driver().reservations.upper_bound(p.ptr);
  require(next != driver().reservations.begin() && is_whole_blocks(p.ptr) && !has_mappings(p.ptr, p.size));
  const auto [start, taken] = std::prev(next)->second;
  require(p.ptr + p.size <= start + taken);
  add_allocation({.address = p.ptr, .size = p.size, .kind = MemoryKind::mapped, .block = block, .accessible = false});
}

void serve(const cuMemUnmap_params& p) {
  for (const Allocation* mapping : mappings_in(p.ptr, p.size)) {
    const uint64_t handle = mapping->block->id;
    release(*mapping);
    forget_if_unused(handle);
  }
}

void serve(const cuMemSetAccess_params& p) {
  require(p.desc && p.count > 0);
  for (Allocation* mapping : mappings_in(p.ptr, p.size)) {
    mapping->accessible = p.desc->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE;
    for (const CUmemAccessDesc& grant : std::span(p.desc, p.count))
      mapping->admitted_devices |= 1ULL << grant.location.id;
  }
}

void serve(const cuMemGetAccess_params& p) {
  const Allocation* mapping = allocation_at(p.ptr);
  require(mapping && mapping->kind == MemoryKind::mapped);
  const bool admitted = mapping->accessible && (mapping->admitted_devices >> out(p.location).id & 1) != 0;
  out(p.flags) = admitted ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

}  // namespace sim
