#pragma once
#include <sys/types.h>

#include <cstdint>
#include <string>

#include "core/file.h"

namespace cudawatch {

// The memory behind a journal: one range of addresses that never moves, backed by a file for as long as the disk
// allows and by plain memory after that. It keeps no descriptor open, since programs close or reuse them all.
class Storage {
 public:
  // Creates "<stem>[.<n>].journal" in `folder`. With an empty folder, or on failure, it works in memory alone;
  // a failure leaves the file empty, if it could be made at all.
  Storage(const std::string& folder, const std::string& stem);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  char* data() const { return data_; }

  // Makes the first `bytes` writable. Throws past max_journal_bytes, or if there is no memory.
  void ensure(uint64_t bytes);

  // Freezes the file with a checksum. Threads that still run write to a private copy.
  void seal();

  const std::string& path() const { return path_; }
  bool is_whole_on_disk() const { return !path_.empty() && write_error_.empty(); }

  // Why the file is missing or has stopped growing.
  const std::string& write_error() const { return write_error_; }

 private:
  void create(const std::string& folder, const std::string& stem);
  Descriptor reopen() const;
  bool extend_file(uint64_t bytes);

  char* data_ = nullptr;
  uint64_t mapped_ = 0;
  std::string path_;
  ino_t inode_ = 0;
  std::string write_error_;
  bool sealed_ = false;
};

}  // namespace cudawatch
