#pragma once
#include <optional>

#include "core/finding.h"
#include "core/libraries.h"
#include "core/model/buffer.h"
#include "core/rules/failed_call.h"

namespace cudawatch::rules {

struct CopySide {
  Space said = Space::any;
  std::optional<Space> found;  // `any` for pinned and managed memory; empty for a pointer to nothing known
  std::optional<Buffer> buffer;
  uint64_t pitch = 0;
  uint64_t row_bytes = 0;  // 0 where the pitch does not matter
};

// For a copy or a memset that was refused. Empty if neither its direction nor a pitch explains that.
std::optional<Finding> copy_arguments(const FailedCall& call, const CopySide& destination, const CopySide& source,
                                      const Origin& origin);

}  // namespace cudawatch::rules
