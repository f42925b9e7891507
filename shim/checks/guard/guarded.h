#pragma once
#include <atomic>
#include <memory>

#include "core/model/buffer.h"
#include "shim/checks/guard/pages.h"

namespace cudawatch {

// What CUDA promises of a buffer's address, and what a texture needs.
constexpr uint64_t cuda_alignment = 256;
constexpr uint64_t texture_alignment = 512;

// A buffer against a guard page.
struct Guarded {
  Buffer buffer;
  Mapping mapping;
  uint64_t canary_bytes = 0;  // right after the buffer
  bool of_framework = false;
  CUdevice device = 0;
  // They pass from a green context to the primary one.
  std::atomic<CUcontext> context = nullptr;
  std::atomic<uint32_t> context_serial = 0;

  std::atomic<bool> freed = false;  // it stays mapped until the device is done with it
  std::atomic<bool> canary_reported = false;
  std::atomic<bool> shared = false;  // with another process
};

using GuardedRef = std::shared_ptr<Guarded>;

}  // namespace cudawatch
