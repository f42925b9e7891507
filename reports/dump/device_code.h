#pragma once
#include <string>
#include <vector>

#include "reports/dump/elf_view.h"

namespace cudawatch {

struct DeviceFunction {
  std::string_view symbol;
  uint64_t start = 0;
  uint64_t size = 0;
  bool is_kernel = false;
  std::string_view cubin;
  uint32_t number = 0;            // of its symbol in the cubin
  std::string_view section_code;  // which starts with the outermost function

  bool contains(uint64_t pc) const { return pc - start < size; }
};

// The functions that were loaded when a dump was taken. It points into the dump's bytes.
class DeviceCode {
 public:
  explicit DeviceCode(const ElfView& dump);

  // A device function that was not inlined usually lies inside each kernel that calls it, so two can hold one
  // address. Both are null if none does.
  const DeviceFunction* innermost_at(uint64_t pc) const;
  const DeviceFunction* outermost_at(uint64_t pc) const;

  // The kernels that were loaded from the same cubin.
  std::vector<const DeviceFunction*> kernels_beside(const DeviceFunction& function) const;

  // Whether the instruction reads or writes local memory at a fixed distance from the stack pointer.
  bool uses_own_stack_frame(uint64_t pc) const;

 private:
  void add_functions(std::string_view cubin);

  std::vector<DeviceFunction> functions_;  // smallest first
};

// Whether its cubin's call graph leads from it to the device's malloc, as that of `new` does too.
bool calls_malloc(const DeviceFunction& function);

// The mangled name, without what the assembler adds to its copies: "$kernel$function" or "function$3".
std::string source_symbol(const DeviceFunction& function);

}  // namespace cudawatch
