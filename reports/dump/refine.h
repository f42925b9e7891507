#pragma once
#include <string_view>

#include "core/snapshot.h"

namespace cudawatch {

// These pick among a kernel-fault's candidates, or say why the dump cannot. The candidates are always removed.

// With the dump that the snapshot names, which lies beside its journal.
Snapshot refined_by_dump(Snapshot snapshot, std::string_view journal_path);

void refine_with_dump(Snapshot& snapshot, std::string_view dump_bytes);

}  // namespace cudawatch
