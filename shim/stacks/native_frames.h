#pragma once
#include <cstddef>
#include <cstdint>
#include <vector>

namespace cudawatch {

struct NativeFrame {
  uintptr_t return_address;
  uintptr_t stack_pointer;  // at its call: the return address was saved below, and its variables lie above
};

constexpr size_t most_native_frames = 160;

// The calling thread's, innermost first. A deep stack is cut short.
std::vector<NativeFrame> native_frames(size_t most = most_native_frames);

}  // namespace cudawatch
