#pragma once
#include <optional>

#include "core/finding.h"
#include "core/model/memory.h"
#include "core/rules/failed_call.h"

namespace cudawatch::rules {

struct BadFree {
  FailedCall call;
  uint64_t pointer = 0;
  Releaser releaser = Releaser::device_free;
  bool is_host_memory = false;
};

// Empty if the pointer was fine and the call failed for another reason.
std::optional<Finding> invalid_free(const BadFree& free, const Memory& memory);

struct Transfer {
  std::string_view api;
  std::string_view role;  // topics::destination or topics::source
  uint64_t pointer = 0;
  uint64_t bytes = 0;          // from the pointer to the last byte touched
  uint32_t element_bytes = 1;  // what a memset's count is in
  StackId stack = StackId::none;
};

Finding copy_out_of_bounds(const Transfer& transfer, const Buffer& buffer);
Finding copy_after_free(const Transfer& transfer, const Buffer& buffer);

}  // namespace cudawatch::rules
