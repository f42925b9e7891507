#pragma once
#include <cstdlib>

#include "core/libraries.h"

namespace cudawatch {

// A guard page helps only if each tensor is an allocation of its own. These variables make it so.
struct CacheSwitch {
  Library framework;
  const char* variable;
  const char* off;
};

inline constexpr CacheSwitch cache_switches[] = {
    {Library::pytorch, "PYTORCH_NO_CUDA_MEMORY_CACHING", "1"},
    {Library::jax, "XLA_PYTHON_CLIENT_ALLOCATOR", "platform"},
    {Library::tensorflow, "TF_GPU_ALLOCATOR", "cuda_malloc"},
};

inline bool is_cache_off(Library framework) {
  for (const CacheSwitch& each : cache_switches) {
    const char* value = each.framework == framework ? std::getenv(each.variable) : nullptr;
    if (value != nullptr && std::string_view(value) == each.off) return true;
  }
  return false;
}

}  // namespace cudawatch
