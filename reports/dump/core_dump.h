#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reports/dump/device_lines.h"
#include "reports/dump/fault_state.h"

namespace cudawatch {

// What a GPU core dump says about the fault that caused it. Symbols are mangled.
struct DeviceFault {
  DeviceException exception = DeviceException::none;
  // The __global__ function. There are several only when the warp had left and the fault is in a function that
  // these kernels could share.
  std::vector<std::string> kernels;
  std::string function;             // the one that holds the faulting instruction; empty after a jump out of all code
  uint64_t offset = 0;              // in `function`; without one, the address
  std::vector<DeviceFrame> frames;  // innermost first, inlined ones included
  std::optional<FaultThread> thread;
  std::optional<GridSize> size;
  bool is_in_called_function = false;  // one that is no kernel, and was not inlined
  bool uses_own_stack_frame = false;   // the faulting instruction does
  bool recurses = false;               // some function is on the thread's stack twice
  bool calls_malloc = false;           // the kernel does

  // The innermost frame in the user's own source, or else the innermost with a line. Null if none has one.
  const DeviceFrame* site() const;
};

// Empty if the dump records no fault. Throws DumpError if it is truncated, corrupt, unknown or names no kernel.
std::optional<DeviceFault> parse_core_dump(std::string_view bytes);

struct WarpsAt {
  DeviceFault place;  // it has no exception
  uint64_t warps = 0;
};

// Where the warps stand in a dump that was asked for, by instruction, commonest first. Throws DumpError.
std::vector<WarpsAt> parse_triggered_dump(std::string_view bytes);

}  // namespace cudawatch
