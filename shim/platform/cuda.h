#pragma once
// The driver's header with every version of every call under its own name, and CUPTI's parameter structs for them.
// Include this instead of <cuda.h>.
#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#include <cuda.h>
#include <cupti_driver_cbid.h>
#include <generated_cuda_meta.h>

#include <cstdint>
#include <cstring>

#include "shim/platform/cuda_13.h"

// The driver may be newer than the header.
extern "C" CUresult cuFuncGetParamCount(CUfunction function, size_t* count);

namespace cudawatch {

// The model knows addresses and handles only as numbers.
inline uint64_t number_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
inline uint64_t number_of(unsigned long long value) { return value; }

// What the driver has stored through an output parameter: an address, or a handle of any type.
inline uint64_t number_at(const void* output) {
  uint64_t number = 0;
  std::memcpy(&number, output, sizeof number);
  return number;
}

}  // namespace cudawatch
