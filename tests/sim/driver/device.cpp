// The devices: H200s, whose number and size the environment may change.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/sim/driver/state.h"

namespace sim {
namespace {

uint64_t setting(const char* variable, uint64_t unit, uint64_t otherwise) {
  const char* value = std::getenv(variable);
  return value ? std::strtoull(value, nullptr, 10) * unit : otherwise;
}

constexpr std::pair<CUdevice_attribute, int> attributes[] = {
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 2147483647},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 49152},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 232448},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 233472},
    {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, architecture / 10},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, architecture % 10},
    {CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, 512},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1},
    {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 1},
    {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 1},
};

}  // namespace

Driver::Driver() {
  addresses.give(first_device_address, device_address_count);
  devices.resize(std::min<uint64_t>(setting("CUDASIM_DEVICES", 1, 1), max_devices));
  int number = 0;
  for (Device& device : devices) {
    device.number = number++;
    device.total_bytes = setting("CUDASIM_MEMORY_MIB", MiB, 150'109'880'320);
    device.other_bytes = std::min(setting("CUDASIM_OTHER_MIB", MiB, 0), device.total_bytes);
    device.primary = contexts.at(contexts.add(Context{.device = &device}));
    device.default_pool = device.current_pool = pools.add(Pool{.device = &device});
  }
}

Device& device_at(CUdevice number) {
  require(number >= 0 && static_cast<size_t>(number) < driver().devices.size(), CUDA_ERROR_INVALID_DEVICE);
  return driver().devices[number];
}

int device_attribute(CUdevice_attribute attribute) {
  require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
  if (attribute == CU_DEVICE_ATTRIBUTE_MPS_ENABLED) return setting("CUDASIM_MPS", 1, 0) != 0;
  if (attribute == CU_DEVICE_ATTRIBUTE_INTEGRATED) return setting("CUDASIM_INTEGRATED", 1, 0) != 0;
  for (const auto& [known, value] : attributes) {
    if (known == attribute) return value;
  }
  return 0;
}

void serve(const cuDeviceGetCount_params& p) { out(p.count) = static_cast<int>(driver().devices.size()); }
void serve(const cuDeviceGet_params& p) { out(p.device) = device_at(p.ordinal).number; }
void serve(const cuDeviceTotalMem_v2_params& p) { out(p.bytes) = device_at(p.dev).total_bytes; }

void serve(const cuDeviceGetAttribute_params& p) {
  const int bus = first_pci_bus + device_at(p.dev).number;
  out(p.pi) = p.attrib == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? bus : device_attribute(p.attrib);
}

void serve(const cuDeviceGetName_params& p) {
  device_at(p.dev);
  std::snprintf(&out(p.name), p.len, "Simulated H200");
}

void serve(const cuDeviceGetUuid_v2_params& p) {
  auto& bytes = out(p.uuid).bytes;
  std::memset(bytes, uuid_filler, sizeof bytes);
  bytes[sizeof bytes - 1] = static_cast<char>(device_at(p.dev).number);
}

void serve(const cuDeviceGetPCIBusId_params& p) {
  std::snprintf(&out(p.pciBusId), p.len, "0000:%02X:00.0", first_pci_bus + device_at(p.dev).number);
}

}  // namespace sim
