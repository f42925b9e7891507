#pragma once
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "shim/platform/cuda.h"

namespace cudawatch {

// Whole pages of device memory, with an unmapped page on either side.
struct Mapping {
  CUdeviceptr address = 0;
  uint64_t bytes = 0;
  CUmemGenericAllocationHandle memory = 0;
};

// Maps one device's memory between guard pages. It needs no context.
class Pages {
 public:
  explicit Pages(CUdevice device);

  // 0 if the device has no virtual memory management.
  uint64_t page_bytes() const { return page_bytes_; }

  // Memory that was given back is kept for the next mapping of its size, since creating it is slow.
  bool has_spare(uint64_t bytes) const;
  bool release_spares();  // false if there were none

  // Fills in the address, and the memory unless that is given.
  CUresult map(Mapping& mapping);

  // Unless a mapping is kept whole, its addresses stay reserved for a while, so that a stale pointer faults.
  enum class Keep { nothing, memory, mapping };
  void give_back(const Mapping& mapping, Keep keep);

  // Whether the address is mapped, or still kept from reuse.
  bool owns(CUdeviceptr pointer) const;

  // Lets another device reach every mapping, now and later.
  CUresult grant_access(CUdevice peer);

 private:
  bool take_spare(Mapping& mapping);
  CUresult create(Mapping& mapping) const;
  CUresult place(Mapping& mapping);
  void unmap(Mapping& mapping);
  void release(Mapping mapping);
  void quarantine(const Mapping& mapping);
  void free_addresses(const Mapping& mapping) const;

  CUmemAllocationProp properties_{};
  size_t page_bytes_ = 0;
  uint64_t max_spare_bytes_ = 0;

  mutable std::mutex mutex_;
  std::vector<CUmemAccessDesc> access_;
  std::map<CUdeviceptr, uint64_t> mapped_;
  std::deque<Mapping> spares_;  // oldest first; with an address if still mapped
  uint64_t spare_bytes_ = 0;
  std::map<CUdeviceptr, uint64_t> quarantined_;
  std::deque<Mapping> quarantine_order_;  // oldest first
  uint64_t quarantined_bytes_ = 0;
};

}  // namespace cudawatch
