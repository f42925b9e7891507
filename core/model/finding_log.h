#pragma once
#include <array>
#include <functional>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "core/finding.h"
#include "core/model/expectations.h"
#include "core/model/scope_table.h"
#include "core/model/stack_table.h"

namespace cudawatch {

// Keeps findings in the journal. One of the same rule, topic, kernel and call path as an earlier one raises its count.
// Past the caps a finding loses its details, and then its place, but it is never dropped.
class FindingLog {
 public:
  struct Entry;
  using Handle = Entry*;  // every function here accepts null, and does nothing

  // Called once for each finding, after it is safe in the journal.
  using Announce = std::function<void(const Finding&)>;

  FindingLog(Journal& journal, const StackTable& stacks, const ScopeTable& scopes, Announce announce)
      : journal_(journal), stacks_(stacks), scopes_(scopes), announce_(std::move(announce)) {}

  // Says what the program's tests are doing. Call it before any other thread can report.
  void follow_tests(std::function<ScopeId()> scope_of_caller, Expectations& expectations) {
    scope_of_caller_ = std::move(scope_of_caller);
    expectations_ = &expectations;
  }

  // The number of the latest finding or repeat, other than coverage notes and what a test expected.
  uint64_t latest() const { return latest_; }

  Handle report(Finding finding);

  // For a finding that may yet be withdrawn.
  Handle report_unannounced(Finding finding);

  // Counts one more of a finding like `likeness`, if there is one that can no longer be revised.
  Handle count_if_final(const Finding& like);

  // It keeps its scope, unless the new wording has one.
  void revise(Handle handle, Finding finding);
  void withdraw_one(Handle handle);
  void fold_later_error(Handle handle);
  uint64_t count_of(Handle handle);
  static StackId stack_of(Handle handle) { return handle != nullptr ? handle->stack : StackId::none; }

  // What became of the failures that a finding counts; see Finding. A retry can be taken back with a negative count.
  void note_received(Handle handle, uint64_t count);
  void note_retry(Handle handle, StackId stack, int64_t count);

  // A draft holds only if the process ends before it is cleared, and can be rewritten without limit. One thread at a
  // time may use it.
  DraftRecord* new_draft() { return journal_.add(*std::make_unique<DraftRecord>()); }
  void write_draft(DraftRecord& draft, Finding finding);
  static void clear_draft(DraftRecord& draft) { std::atomic_ref(draft.current).store(0); }

  // Announces a draft's finding, unless one like it has been.
  void announce_once(const Finding& finding);

  // Notes something that could not be watched.
  void note_coverage(std::string_view topic, std::string message, std::string hint = {});
  void note_cap_reached(std::string_view what, size_t cap);

  struct Entry {
    FindingRecord* state = nullptr;
    uint64_t position = 0;
    StackId stack = StackId::none;
    size_t revisions = 0;
    bool announced = false;
    std::vector<RetryRecord*> retries;
    std::string scope;
    std::optional<Rule> expected_as;
  };

 private:
  uint64_t key_of(const Finding& finding, bool is_expected = false) const;
  bool is_expected(Rule rule) const { return expectations_ != nullptr && expectations_->is_open(rule); }
  void name_scope(Finding& finding) const;
  void count(Entry& entry, const Finding& finding);
  Handle record(Finding& finding);
  Entry& count_or_add(uint64_t key, const Finding& finding);

  Journal& journal_;
  const StackTable& stacks_;
  const ScopeTable& scopes_;
  Announce announce_;
  std::function<ScopeId()> scope_of_caller_;
  Expectations* expectations_ = nullptr;
  std::atomic<uint64_t> latest_ = 0;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Entry> entries_;
  std::unordered_map<uint64_t, Handle> drops_;
  std::unordered_set<uint64_t> announced_drafts_;
  std::array<size_t, all_rules.size()> per_rule_{};
  size_t brief_ = 0;
};

}  // namespace cudawatch
