#include "shim/checks/guard/pages.h"

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "shim/platform/driver.h"

namespace cudawatch {
namespace {

constexpr size_t max_quarantined = 4096;
constexpr uint64_t max_quarantined_bytes = 256 * GiB;
constexpr uint64_t spare_share = 64;  // of the device's memory

CUmemAccessDesc access_for(CUdevice device) {
  return {{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
}

}  // namespace

Pages::Pages(CUdevice device) : access_{access_for(device)} {
  if (attribute_of(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) == 0) return;
  properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties_.location = access_.front().location;
  if (attribute_of(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) != 0) {
    properties_.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  }
  // As cudaMalloc's memory is, so that a network card can still reach it.
  if (attribute_of(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) != 0) {
    properties_.allocFlags.gpuDirectRDMACapable = 1;
  }
  size_t total = 0;
  driver.cuDeviceTotalMem_v2(&total, device);
  max_spare_bytes_ = total / spare_share;
  driver.cuMemGetAllocationGranularity(&page_bytes_, &properties_, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
}

bool Pages::has_spare(uint64_t bytes) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::find(spares_, bytes, &Mapping::bytes) != spares_.end();
}

bool Pages::release_spares() {
  const std::lock_guard lock(mutex_);
  for (const Mapping& spare : spares_) release(spare);
  spares_.clear();
  return std::exchange(spare_bytes_, 0) != 0;
}

CUresult Pages::map(Mapping& mapping) {
  const std::lock_guard lock(mutex_);
  if (mapping.memory == 0 && !take_spare(mapping)) {
    const CUresult created = create(mapping);
    if (created != CUDA_SUCCESS) return created;
  }
  if (mapping.address != 0) return CUDA_SUCCESS;
  const CUresult placed = place(mapping);
  if (placed == CUDA_SUCCESS) {
    mapped_[mapping.address] = mapping.bytes;
  } else {
    driver.cuMemRelease(mapping.memory);
    mapping = {.bytes = mapping.bytes};
  }
  return placed;
}

bool Pages::take_spare(Mapping& mapping) {
  auto spare =
      std::ranges::find_if(spares_, [&](auto& each) { return each.bytes == mapping.bytes && each.address != 0; });
  if (spare == spares_.end()) spare = std::ranges::find(spares_, mapping.bytes, &Mapping::bytes);
  if (spare == spares_.end()) return false;
  mapping = *spare;
  spare_bytes_ -= spare->bytes;
  spares_.erase(spare);
  return true;
}

CUresult Pages::create(Mapping& mapping) const {
  const CUresult result = driver.cuMemCreate(&mapping.memory, mapping.bytes, &properties_, 0);
  if (result == CUDA_SUCCESS || properties_.allocFlags.gpuDirectRDMACapable == 0) return result;
  CUmemAllocationProp without_rdma = properties_;
  without_rdma.allocFlags.gpuDirectRDMACapable = 0;
  return driver.cuMemCreate(&mapping.memory, mapping.bytes, &without_rdma, 0);
}

CUresult Pages::place(Mapping& mapping) {
  CUdeviceptr reserved = 0;
  CUresult result = driver.cuMemAddressReserve(&reserved, mapping.bytes + 2 * page_bytes_, 0, 0, 0);
  if (result != CUDA_SUCCESS) return result;
  mapping.address = reserved + page_bytes_;
  result = driver.cuMemMap(mapping.address, mapping.bytes, 0, mapping.memory, 0);
  if (result == CUDA_SUCCESS) {
    result = driver.cuMemSetAccess(mapping.address, mapping.bytes, access_.data(), access_.size());
    if (result != CUDA_SUCCESS) driver.cuMemUnmap(mapping.address, mapping.bytes);
  }
  if (result != CUDA_SUCCESS) free_addresses(mapping);
  return result;
}

void Pages::give_back(const Mapping& mapping, Keep keep) {
  const std::lock_guard lock(mutex_);
  if (keep == Keep::nothing || mapping.bytes > max_spare_bytes_) return release(mapping);
  spares_.push_back(mapping);
  if (keep == Keep::memory) unmap(spares_.back());
  for (spare_bytes_ += mapping.bytes; spare_bytes_ > max_spare_bytes_; spares_.pop_front()) {
    spare_bytes_ -= spares_.front().bytes;
    release(spares_.front());
  }
}

void Pages::unmap(Mapping& mapping) {
  mapped_.erase(mapping.address);
  if (driver.cuMemUnmap(mapping.address, mapping.bytes) == CUDA_SUCCESS) quarantine(mapping);
  mapping.address = 0;
}

void Pages::release(Mapping mapping) {
  if (mapping.address != 0) unmap(mapping);
  driver.cuMemRelease(mapping.memory);
}

void Pages::quarantine(const Mapping& mapping) {
  quarantined_[mapping.address] = mapping.bytes;
  quarantine_order_.push_back(mapping);
  quarantined_bytes_ += mapping.bytes;
  while (quarantined_.size() > max_quarantined || quarantined_bytes_ > max_quarantined_bytes) {
    const Mapping& oldest = quarantine_order_.front();
    quarantined_bytes_ -= oldest.bytes;
    quarantined_.erase(oldest.address);
    free_addresses(oldest);
    quarantine_order_.pop_front();
  }
}

bool Pages::owns(CUdeviceptr pointer) const {
  const auto is_in = [&](const std::map<CUdeviceptr, uint64_t>& ranges) {
    const auto after = ranges.upper_bound(pointer);
    return after != ranges.begin() && pointer - std::prev(after)->first < std::prev(after)->second;
  };
  const std::lock_guard lock(mutex_);
  return is_in(mapped_) || is_in(quarantined_);
}

void Pages::free_addresses(const Mapping& mapping) const {
  driver.cuMemAddressFree(mapping.address - page_bytes_, mapping.bytes + 2 * page_bytes_);
}

CUresult Pages::grant_access(CUdevice peer) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::any_of(access_, [&](auto& access) { return access.location.id == peer; })) return CUDA_SUCCESS;
  access_.push_back(access_for(peer));
  for (const auto& [address, bytes] : mapped_) {
    const CUresult result = driver.cuMemSetAccess(address, bytes, access_.data(), access_.size());
    if (result != CUDA_SUCCESS) return result;
  }
  return CUDA_SUCCESS;
}

}  // namespace cudawatch
