#pragma once
#include "core/finding.h"
#include "core/model/nan_trail.h"

namespace cudawatch::rules {

// `layer` is the name that the model gives it, or empty.
Finding non_finite_op(const NanOrigin& origin, std::string_view layer);

}  // namespace cudawatch::rules
