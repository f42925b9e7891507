#pragma once
#include <vector_types.h>

#include "cupti/subscription.h"
#include "shim/track/events.h"

namespace cudawatch::decode {

inline LaunchShape shape_of(dim3 grid, dim3 block, size_t shared_bytes) {
  return {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, {}, static_cast<uint32_t>(shared_bytes)};
}

// What matters of a runtime call's arguments if it fails before it reaches the driver.
event::RuntimeFailure runtime_failure(const cupti::Event& call);

// Empty unless it is a copy with a direction, or a memset with a pitch.
std::optional<event::RefusedCopy> refused_copy(const cupti::Event& call);

}  // namespace cudawatch::decode
