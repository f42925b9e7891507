#pragma once
#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "core/model/finding_log.h"
#include "shim/platform/cuda.h"
#include "shim/platform/locked.h"

namespace cudawatch {

// A reason for passing something over. Each is a constant, and is told apart by its address.
struct SkipReason {
  std::string_view topic;
  std::string_view singular, plural;  // what is counted
  std::string_view what;              // the rest of the sentence
  std::string_view hint;
};

// Keeps one coverage note for each reason, with how often it arose.
class CoverageNotes {
 public:
  explicit CoverageNotes(FindingLog& findings) : findings_(findings) {}

  void count(const SkipReason& reason, std::string_view kernel = {});

  // Brings the numbers in the notes' sentences up to date. Their counts always are.
  void restate();

 private:
  struct Tally {
    FindingLog::Handle note = nullptr;
    uint64_t count = 0;
    uint64_t stated = 0;
    std::vector<std::string> kernels;
  };

  static Finding note_of(const SkipReason& reason, const Tally& tally);

  FindingLog& findings_;
  Locked<std::map<const SkipReason*, Tally>> tallies_;
};

// Turns a check off, with one note, when a call of its own fails.
class CircuitBreaker {
 public:
  CircuitBreaker(FindingLog& findings, std::string_view check) : findings_(findings), check_(check) {}

  // Whether the call succeeded. A dead context is the program's affair, and does not trip it.
  bool passes(CUresult result, std::string_view step);
  bool has_tripped() const { return tripped_.load(std::memory_order_relaxed); }

 private:
  FindingLog& findings_;
  std::string_view check_;
  std::atomic<bool> tripped_ = false;
};

}  // namespace cudawatch
