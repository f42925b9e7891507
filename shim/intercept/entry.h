#pragma once
// The way in from either source. No failure of ours gets out of it.
#include "shim/process/watch.h"

namespace cudawatch {

struct Row {
  using Handler = void (*)(Watch& watch, Call& call, const void* parameters, Forwarder forwarder);

  std::string_view name;
  Handler handle = nullptr;
  Handler announce = nullptr;  // for a call that must be known of before it is made
  uint32_t callback = 0;       // CUPTI's id
};

// From a wrapper. Returns what the program is to get.
CUresult intercept(const Row& row, const void* parameters, Forwarder forwarder);

// For a call that has already been made.
void observe(Thread& thread, const Row& row, const void* parameters, CUresult result) noexcept;

// Runtime calls, from CUPTI or from the wrappers of a shared cudart. The driver calls under them do the counting.
// Entering fails if the thread is already in one, as when both sources see the same call.
bool enter_runtime(Thread& thread, const RuntimeCall& call) noexcept;
void leave_runtime(Thread& thread, int result, const event::RuntimeFailure& failure) noexcept;
void note_error_read(Thread& thread) noexcept;

}  // namespace cudawatch
