#pragma once
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "core/file.h"
#include "core/journal/format.h"

namespace cudawatch {

// The memory behind a journal, backed by a file for as long as the disk allows and by plain memory after that. It is
// mapped a window at a time, so that records never move and no addresses are reserved ahead. It keeps no descriptor
// open, since programs close or reuse them all.
class Storage {
 public:
  // Creates "<stem>[.<n>].journal" in `folder`. With an empty folder, or on failure, it works in memory alone;
  // a failure leaves the file empty, if it could be made at all.
  Storage(const std::string& folder, const std::string& stem);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  JournalHeader& header() const { return *reinterpret_cast<JournalHeader*>(windows_.front().base); }

  // Writes a record's header after the last committed record, and returns the room for its body. Throws past
  // max_journal_bytes, or if there is no memory.
  char* begin_record(const RecordHeader& record);

  // All that is committed.
  std::string bytes() const;

  // Freezes the file with a checksum. Threads that still run write to a private copy.
  void seal();

  const std::string& path() const { return path_; }
  bool is_whole_on_disk() const { return !path_.empty() && write_error_.empty(); }

  // Why the file is missing or has stopped growing.
  const std::string& write_error() const { return write_error_; }

 private:
  // A record lies whole in one window, so a window starts in the page in which the last one's records end.
  struct Window {
    char* at(uint64_t offset) const { return base + (offset - start); }

    char* base;
    uint64_t start;
    uint64_t first_record;
    uint64_t end;
  };

  void create(const std::string& folder, const std::string& stem);
  Descriptor reopen() const;
  char* map_file(uint64_t start, uint64_t end);
  void add_window(uint64_t first_record, uint64_t least_end);

  uint64_t size() const { return windows_.empty() ? 0 : windows_.back().end; }

  std::vector<Window> windows_;
  std::string path_;
  ino_t inode_ = 0;
  std::string write_error_;
  bool sealed_ = false;
};

}  // namespace cudawatch
