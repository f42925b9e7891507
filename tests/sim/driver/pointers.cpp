// Questions about a pointer.
#include <cstring>

#include "tests/sim/driver/state.h"

namespace sim {
namespace {

const Allocation& known(uint64_t address) {
  const Allocation* allocation = allocation_at(address);
  require(allocation != nullptr);
  return *allocation;
}

template <class T>
void store(void* destination, T value) {
  require(destination != nullptr);
  std::memcpy(destination, &value, sizeof(T));
}

// The start and size of the reserved range around an address that is not mapped.
std::pair<uint64_t, uint64_t> reservation_at(uint64_t address) {
  const auto next = driver().reservations.upper_bound(address);
  if (next == driver().reservations.begin()) return {};
  const auto& [start, taken] = *std::prev(next);
  const uint64_t end = taken.first + taken.second;
  return address < end ? std::pair(start, end - start) : std::pair<uint64_t, uint64_t>();
}

// An unknown pointer gives zeros.
void describe_pointer(void* data, CUpointer_attribute attribute, uint64_t address) {
  const Allocation* found = allocation_at(address);
  const Allocation none;
  const Allocation& allocation = found ? *found : none;
  const Block* block = allocation.block.get();
  const bool managed = allocation.kind == MemoryKind::managed;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return store<void*>(data, allocation.context.get());
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return store<unsigned>(data, !found ? 0 : allocation.is_on_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return store<uint64_t>(data, found ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return store<uint64_t>(data, allocation.is_on_host() || managed ? address : 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
      return store<uint64_t>(data, allocation.id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return store<unsigned>(data, managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      if (!found) return store<int>(data, CU_DEVICE_INVALID);
      return store<int>(data, block->device ? block->device->number : allocation.context->device->number);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return store<uint64_t>(data, found ? allocation.address : reservation_at(address).first);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return store<uint64_t>(data, found ? allocation.size : reservation_at(address).second);
    case CU_POINTER_ATTRIBUTE_MAPPED:
      return store<unsigned>(data, found != nullptr);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return store<void*>(data, allocation.pool.get());
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
      return store<uint64_t>(data, block ? block->size : 0);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
      return store<uint64_t>(data, block && block->address ? block->address : allocation.address);
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
      return store<uint64_t>(data, block ? block->id : 0);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
      if (allocation.kind != MemoryKind::mapped)
        return store<unsigned>(data, found && allocation.kind == MemoryKind::device);
      return store<unsigned>(data, driver().physical.at(block->id).properties.allocFlags.gpuDirectRDMACapable);
    default:
      throw Failure{CUDA_ERROR_INVALID_VALUE};
  }
}

}  // namespace

void serve(const cuPointerGetAttribute_params& p) {
  known(p.ptr);
  describe_pointer(p.data, p.attribute, p.ptr);
}

void serve(const cuPointerGetAttributes_params& p) {
  require(p.attributes && p.data);
  for (unsigned i = 0; i < p.numAttributes; ++i) describe_pointer(p.data[i], p.attributes[i], p.ptr);
}

void serve(const cuMemGetAddressRange_v2_params& p) {
  current_context();
  const Allocation* allocation = allocation_at(p.dptr);
  require(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
  if (p.pbase) *p.pbase = allocation->address;
  if (p.psize) *p.psize = allocation->size;
}

void serve(const cuMemHostGetDevicePointer_v2_params& p) {
  current_context();
  require(known(reinterpret_cast<uint64_t>(p.p)).is_on_host());
  out(p.pdptr) = reinterpret_cast<CUdeviceptr>(p.p);
}

void serve(const cuIpcGetMemHandle_params& p) {
  current_context();
  require(known(p.dptr).kind == MemoryKind::device);
  out(p.pHandle) = {};
  store(p.pHandle->reserved, known(p.dptr).id);
}

}  // namespace sim
