#pragma once
#include <optional>

#include "shim/platform/cuda.h"
#include "shim/platform/locked.h"

namespace cudawatch {

// The result of a step that is taken once, or again if it threw. std::call_once would abort then: glibc's frame in it
// resumes the exception with the shared unwinder, and ours is linked privately.
class Once {
 public:
  template <class Step>
  CUresult get(Step step) {
    const auto result = result_.lock();
    if (!*result) *result = step();
    return **result;
  }

 private:
  Locked<std::optional<CUresult>> result_;
};

}  // namespace cudawatch
