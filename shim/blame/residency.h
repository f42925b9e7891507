#pragma once
#include <algorithm>

#include "core/model/launch.h"
#include "shim/platform/driver.h"

namespace cudawatch {

// How many blocks fit on a device at once. The driver could say exactly, but might wait for the kernel that is stuck.
class Residency {
 public:
  explicit Residency(CUdevice device)
      : multiprocessors_(attribute_of(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)),
        blocks_(attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)),
        threads_(attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)),
        registers_(attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)),
        shared_bytes_(attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)) {}

  // Never too few; 0 if unknown.
  uint64_t most_blocks(const Launch& launch) const {
    if (launch.kernel == nullptr) return 0;
    constexpr uint64_t warp = 32;
    const KernelLimits& kernel = launch.kernel->record->limits;
    const uint64_t threads = round_up(launch.shape.block.volume(), warp);
    const auto fit = [](uint64_t room, uint64_t each) { return room != 0 && each != 0 ? room / each : UINT64_MAX; };
    const uint64_t most =
        std::min({fit(blocks_, 1), fit(threads_, threads), fit(registers_, threads * kernel.registers),
                  fit(shared_bytes_, uint64_t{kernel.static_shared} + launch.shape.shared_bytes)});
    return most != UINT64_MAX ? most * multiprocessors_ : 0;
  }

 private:
  uint64_t multiprocessors_;
  uint64_t blocks_, threads_, registers_, shared_bytes_;  // of each
};

}  // namespace cudawatch
