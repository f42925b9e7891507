#pragma once
#include <stdexcept>
#include <string>
#include <string_view>

#include "core/snapshot.h"

namespace cudawatch {

// Journals are named "<run id>.<host>.<pid>[.<n>].journal".
constexpr std::string_view journal_extension = ".journal";

// Says why a journal is refused: not a journal, corrupt, too large or from a newer version. It does not name the file.
class JournalError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A truncated journal gives all that is intact, with `incomplete` set. Its process may still be running.
// `runs_elsewhere` is for a caller that knows it to be, in a container or on a node that /proc does not show.
Snapshot parse_journal(std::string_view bytes, bool runs_elsewhere = false);
Snapshot read_journal(const std::string& path, bool runs_elsewhere = false);

}  // namespace cudawatch
