#pragma once
#include <string>
#include <string_view>

#include "core/ids.h"

namespace cudawatch {

// The driver and the runtime agree on these.
enum ErrorCode : int {
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  deinitialized = 4,
  invalid_pitch = 12,
  invalid_direction = 21,
  invalid_context = 201,
  no_image = 209,
  not_ready = 600,
  illegal_address = 700,
  out_of_resources = 701,
  launch_timeout = 702,
  context_destroyed = 709,
  device_assert = 710,
  stack_error = 714,
  misaligned_address = 716,
  wrong_address_space = 717,
  launch_failed = 719,
  cooperative_too_large = 720,
  not_permitted = 800,
  not_supported = 801,
  invalid_cluster = 912,
};

// What an error that kills the context means, as in "faulted with ..."; empty for any other.
std::string_view fault_text(int code);
inline bool is_fatal(int code) { return !fault_text(code).empty(); }

constexpr bool is_capture_error(int code) { return code >= 900 && code <= 908; }

struct FailedCall {
  std::string_view api;  // as the program knows it: the runtime's name, where that is known
  int code = 0;
  std::string error;  // "CUDA_ERROR_INVALID_VALUE"
  StackId stack = StackId::none;
  std::string sentence;  // from the driver's error log, if it gave one
};

}  // namespace cudawatch
