#include "reports/dump/fault_kind.h"

#include <array>

namespace cudawatch {
namespace {

constexpr FaultKind unknown{"hardware exception"};
constexpr FaultKind bad_address{
    "illegal address", "cudaErrorIllegalAddress",
    "check that the index used there is in bounds, and that the pointer is to live device memory"};
constexpr FaultKind bad_alignment{
    "misaligned address", "cudaErrorMisalignedAddress",
    "check the casts there: an access of N bytes needs an address that is a multiple of N"};
constexpr FaultKind stack_overflow{"stack overflow", "cudaErrorHardwareStackError", raise_the_stack};

// By exception number.
constexpr std::array<FaultKind, 23> kinds{{
    unknown,
    bad_address,
    stack_overflow,
    stack_overflow,
    {"illegal instruction", "cudaErrorIllegalInstruction"},
    {"out-of-range shared or local address", bad_address.error,
     "check the index used there against the array, and the launch's dynamic shared memory"},
    bad_alignment,
    {"address in the wrong memory space", "cudaErrorInvalidAddressSpace"},
    {"jump to an invalid address", "cudaErrorInvalidPc"},
    stack_overflow,
    bad_address,
    bad_alignment,
    {"failed assertion", "cudaErrorAssert", "the program's standard error has the condition that failed"},
    {"bad call to the device's malloc or free"},
    bad_address,
    {"system-wide atomic on memory that cannot migrate"},
    {"system-wide atomic on memory that does not allow it"},
    {"out-of-range address in another block's shared memory"},
    {"access to the shared memory of a block that is not running"},
    {"overwritten stack"},
    {"illegal access to tensor memory"},
    {"tensor memory left allocated", "cudaErrorTensorMemoryLeak"},
    {"call that needs a newer driver", "cudaErrorCallRequiresNewerDriver"},
}};

}  // namespace

FaultKind kind_of(DeviceException exception) {
  if (exception == DeviceException::trap)
    return {"trap", "cudaErrorLaunchFailure",
            "see what the kernel checks there, since it stopped itself, as __trap() does"};
  // Which error the program would have got for these depends on the driver.
  if (exception == DeviceException::call_stack_error || exception == DeviceException::warp_stack_overflow)
    return {stack_overflow.words, {}, stack_overflow.hint};
  if (exception == DeviceException::mmu_fault) return bad_address;
  const auto number = static_cast<size_t>(exception);
  return number < kinds.size() ? kinds[number] : unknown;
}

}  // namespace cudawatch
