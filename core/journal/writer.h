#pragma once
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <string>

#include "core/journal/format.h"
#include "core/journal/storage.h"
#include "core/snapshot.h"

namespace cudawatch {

// Adds to a counter that launches update without a lock, and returns its new value.
inline uint64_t add_relaxed(uint64_t& counter, uint64_t by = 1) {
  return std::atomic_ref(counter).fetch_add(by, std::memory_order_relaxed) + by;
}

inline uint64_t load_relaxed(uint64_t& counter) { return std::atomic_ref(counter).load(std::memory_order_relaxed); }

class Journal {
 public:
  // Called once, with the reason, if the file cannot be written. The journal goes on in memory.
  using OnWriteError = std::function<void(const std::string&)>;

  Journal(const std::string& folder, const ProcessInfo& process, OnWriteError on_write_error = {});

  // Appends a record and returns its fixed part, which stays at that address.
  template <class Record>
  Record* add(const Record& record, std::string_view tail = {}) {
    return std::launder(
        reinterpret_cast<Record*>(append(header_of<Record>(), reinterpret_cast<const char*>(&record), tail)));
  }

  // For a record with no fixed part.
  template <class Record>
  void add_tail(std::string_view tail) {
    static_assert(std::is_empty_v<Record>);
    append(header_of<Record>(), nullptr, tail);
  }

  void set(JournalFlag flag);

  // The time since the journal began, which is also noted as its last activity.
  uint64_t touch();

  void finish(int exit_status);

  // Empty unless the file holds the whole journal.
  std::string whole_file() const;
  std::string write_error() const;
  std::string bytes() const;

 private:
  char* append(RecordHeader record, const char* fixed, std::string_view tail);
  void report_write_error();

  mutable std::mutex mutex_;
  Storage storage_;
  JournalHeader* header_ = nullptr;
  uint64_t start_ns_;
  OnWriteError on_write_error_;
};

}  // namespace cudawatch
