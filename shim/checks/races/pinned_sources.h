#pragma once
#include <deque>
#include <functional>

#include "core/model/uses.h"

namespace cudawatch {

// The pinned memory that unfinished copies read, with a hash of what each was to find there. The host must leave it
// alone until it has waited for the copy. One thread at a time may use it.
class PinnedSources {
 public:
  // Nothing but the host may be about to write it.
  void add(const Use& source);

  // Stops watching those that `is_due`, and returns the first of them that has changed.
  std::optional<Use> release(const std::function<bool(const Use&)>& is_due);

  // For when the memory may be gone.
  void clear() { sources_.clear(); }

 private:
  struct Source {
    Use use;
    uint64_t hash = 0;
  };

  std::deque<Source> sources_;
};

}  // namespace cudawatch
