// The way into the driver. A `serve` function runs under the driver's one lock, and fails by throwing.
#pragma once
#include <cupti.h>

#include <span>

#include "tests/sim/bridge.h"

#define ENTRY SIM_EXPORT

// CUPTI has no struct for a call without parameters.
struct cuCtxSynchronize_params {};

namespace sim {

struct Failure {
  CUresult code;
  const char* sentence = nullptr;  // for the error log
};

inline void require(bool condition, CUresult code = CUDA_ERROR_INVALID_VALUE, const char* sentence = nullptr) {
  if (!condition) throw Failure{code, sentence};
}

// An output parameter, which must not be null.
template <class T>
T& out(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

// What cuGetProcAddress gives for a name, from a version of CUDA on.
struct Version {
  const char* name;
  int since;
  void* legacy_stream;
  void* per_thread_stream;
};

std::span<const Version> versions();
const char* error_name(unsigned value);

CUresult call(const EntryPoint& point, const void* parameters, const void* function);

}  // namespace sim
