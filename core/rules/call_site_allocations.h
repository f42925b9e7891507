#pragma once
#include <optional>

#include "core/snapshot.h"

namespace cudawatch::rules {

// The sites that share a call site, an owner and a class of thing: a library's inner allocations under one call.
struct CallSiteAllocations {
  Origin origin;
  Kind kind = Kind::plain;  // plain stands for all device memory
  std::vector<const SiteRecord*> sites;

  // A finding that points at the largest of `among`.
  static Finding finding_at(Rule rule, const std::vector<const SiteRecord*>& among);

  // "device memory", "pinned host memory", "streams".
  std::string what() const;
};

inline constexpr std::string_view leaked_until_destroyed =
    "it is a leak, although destroying or resetting the context gave it back at the end";

std::optional<Finding> growth(const CallSiteAllocations& group, const Snapshot& snapshot);

// `gave_up` is whether the program exited because of an error.
std::vector<Finding> leaks(const CallSiteAllocations& group, const Snapshot& snapshot, bool gave_up);

// One note for all that a framework still holds at exit, itself or through the libraries it called.
std::optional<Finding> kept_by_design(Library framework, const std::vector<CallSiteAllocations>& groups,
                                      const Snapshot& snapshot);

}  // namespace cudawatch::rules
