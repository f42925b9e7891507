#pragma once
#include <optional>
#include <string>

#include "reports/dump/core_dump.h"

namespace cudawatch {

// A limit of the device's that may explain a fault: a thread's stack, or the heap of malloc and new.
struct LimitReached {
  enum class Odds { possible, likely, shown };

  std::string_view limit;  // "cudaLimitStackSize"
  Odds odds = Odds::possible;
  std::string evidence;  // empty if the kind of fault says it all
  std::string hint;
};

std::optional<LimitReached> limit_reached(const DeviceFault& fault);

}  // namespace cudawatch
