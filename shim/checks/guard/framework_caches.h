#pragma once
#include "core/libraries.h"
#include "shim/checks/coverage_notes.h"

namespace cudawatch {

// Tells which frameworks may be putting many tensors in each buffer, where a guard page does little good.
class FrameworkCaches {
 public:
  // Null if the owner has no cache, or it is known to be off.
  const SkipReason* note_for(Library owner);

 private:
  // A framework reads its variable once, by its first allocation.
  Locked<std::map<Library, const SkipReason*>> notes_;
};

}  // namespace cudawatch
