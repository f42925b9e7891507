#pragma once
#include <cstdint>
#include <string_view>

namespace cudawatch {

// The numbers are the driver's (CUDBGException_t). It may report others.
enum class DeviceException : uint32_t {
  none = 0,
  lane_illegal_address = 1,
  lane_stack_overflow = 2,
  device_stack_overflow = 3,
  out_of_range_address = 5,
  misaligned_address = 6,
  wrong_address_space = 7,
  hardware_stack_overflow = 9,
  device_illegal_address = 10,
  lane_misaligned_address = 11,
  assertion = 12,
  illegal_address = 14,
  mmu_fault = 30,
  call_stack_error = 33,
  warp_stack_overflow = 35,
  trap = 0x8000'0000,  // ours: the driver records a trap as a stopped warp with no exception
};

struct FaultKind {
  std::string_view words;  // "illegal address"
  std::string_view error;  // "cudaErrorIllegalAddress"; empty where no code is known to match
  std::string_view hint;
};

FaultKind kind_of(DeviceException exception);

constexpr std::string_view raise_the_stack =
    "raise cudaLimitStackSize with cudaDeviceSetLimit (a thread has 1 KiB by default), or recurse less deeply";

constexpr bool is_misalignment(DeviceException exception) {
  return exception == DeviceException::misaligned_address || exception == DeviceException::lane_misaligned_address;
}

constexpr bool is_stack_overflow(DeviceException exception) {
  using enum DeviceException;
  return exception == lane_stack_overflow || exception == device_stack_overflow ||
         exception == hardware_stack_overflow || exception == call_stack_error || exception == warp_stack_overflow;
}

constexpr bool is_illegal_address(DeviceException exception) {
  using enum DeviceException;
  return exception == lane_illegal_address || exception == device_illegal_address || exception == illegal_address ||
         exception == mmu_fault;
}

constexpr bool is_deliberate(DeviceException exception) {
  return exception == DeviceException::assertion || exception == DeviceException::trap;
}

// The hardware cannot tie these to a warp, so the warps that carry them are bystanders.
constexpr bool is_device_wide(DeviceException exception) {
  return exception == DeviceException::device_stack_overflow || exception == DeviceException::device_illegal_address;
}

}  // namespace cudawatch
