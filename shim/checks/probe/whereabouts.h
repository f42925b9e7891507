#pragma once
#include <array>

#include "shim/platform/driver.h"
#include "shim/track/context.h"

namespace cudawatch {

// What the driver says of a pointer. It leaves these values if it does not know it.
struct Whereabouts {
  bool is_in_reach_of(const LiveContext& context) const {
    return device == context.device && (owner == nullptr || owner == context.handle);
  }

  CUcontext owner = nullptr;
  int device = -1;
  unsigned type = 0;  // a CUmemorytype
  unsigned is_managed = 0;
};

inline Whereabouts whereabouts_of(uint64_t pointer) {
  Whereabouts found;
  std::array attributes{CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, 4> answers{static_cast<void*>(&found.owner), &found.device, &found.type, &found.is_managed};
  const CUresult result = driver.cuPointerGetAttributes(answers.size(), attributes.data(), answers.data(), pointer);
  return result == CUDA_SUCCESS ? found : Whereabouts();
}

}  // namespace cudawatch
