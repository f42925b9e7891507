#pragma once
#include <optional>
#include <span>

#include "core/model/arguments.h"
#include "core/rules/rerun.h"

namespace cudawatch::rules {

struct NonFinite {
  uint64_t launch_number = 0;  // of this kernel, from 1
  Argument argument;
  std::string_view element_type;
  uint64_t element = 0;
  uint64_t new_nans = 0;
  uint64_t new_infinities = 0;
  // What the kernel's arguments held before it ran, by argument number.
  std::optional<size_t> earlier_nan;
  std::optional<size_t> earlier_infinity;
  std::optional<Argument> earlier_poison;
};

Finding non_finite(const Launch& launch, const NonFinite& found);

// For several launches that had the buffer at the time. `found` is about the first.
Finding non_finite_among(std::span<const Launch> launches, const NonFinite& found, const Rerun& rerun);

}  // namespace cudawatch::rules
