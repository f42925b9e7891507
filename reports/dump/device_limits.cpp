#include "reports/dump/device_limits.h"

#include "core/text.h"

namespace cudawatch {
namespace {

using Odds = LimitReached::Odds;

constexpr std::string_view stack_limit = "cudaLimitStackSize";
constexpr std::string_view heap_limit = "cudaLimitMallocHeapSize";

// Optimised code has no check on its stack. It runs off the end, and the hardware sees a bad local address.
std::optional<LimitReached> stack_reached(const DeviceFault& fault) {
  const DeviceException exception = fault.exception;
  const std::string advice(raise_the_stack);
  if (is_stack_overflow(exception)) return LimitReached{stack_limit, Odds::shown, {}, advice};
  const bool is_local = exception == DeviceException::out_of_range_address;
  const bool may_be_address = !is_deliberate(exception) && !is_misalignment(exception);
  // The driver makes room for a kernel's own frame.
  if (may_be_address && fault.uses_own_stack_frame && fault.is_in_called_function) {
    return LimitReached{stack_limit, Odds::shown,
                        "probably a stack overflow: the instruction that faulted uses its function's own stack frame",
                        advice};
  }
  if (fault.recurses && exception != DeviceException::assertion) {
    return LimitReached{stack_limit, Odds::possible,
                        "a guess: the thread was in a recursion, so its stack may have overflowed",
                        "if the recursion is deep, " + advice};
  }
  if (!is_local || !fault.is_in_called_function) return std::nullopt;
  return LimitReached{stack_limit, Odds::possible, {}, "if that function recurses, " + advice};
}

// A dump does not hold the address that faulted, so the null pointer itself is not seen.
std::optional<LimitReached> heap_reached(const DeviceFault& fault) {
  const bool is_address =
      is_illegal_address(fault.exception) || fault.exception == DeviceException::wrong_address_space;
  if (!fault.calls_malloc || !(is_address || is_deliberate(fault.exception))) return std::nullopt;
  return LimitReached{heap_limit, is_address ? Odds::likely : Odds::possible,
                      "a guess: the kernel calls malloc or new, which return null once the device's heap has run out",
                      text("if that line uses their result, raise {} with cudaDeviceSetLimit before the first launch "
                           "(it is 8 MiB by default), and check for null",
                           heap_limit)};
}

}  // namespace

std::optional<LimitReached> limit_reached(const DeviceFault& fault) {
  const std::optional<LimitReached> stack = stack_reached(fault), heap = heap_reached(fault);
  return stack && (!heap || stack->odds >= heap->odds) ? stack : heap;
}

}  // namespace cudawatch
