#include "core/model/finding_log.h"

#include <algorithm>
#include "core/journal/finding_codec.h"

namespace cudawatch {
namespace {

void make_brief(Finding& finding) {
  finding.notes = {"its details were dropped, because its rule has so many findings"};
  finding.details = Json::object();
  finding.related.clear();
  finding.candidates.clear();
}

Finding merged_like(const Finding& finding) {
  Finding merged = make_finding(finding.rule, text("more {} findings than can be listed", name_of(finding.rule)),
                                "mend those that are listed, and run again");
  merged.severity = finding.severity;
  merged.topic = text("unlisted {}s", name_of(finding.severity));
  merged.time_ns = finding.time_ns;
  merged.is_merged = true;
  return merged;
}

}  // namespace

// What one test expects must not excuse the same mistake in another.
uint64_t FindingLog::key_of(const Finding& finding, bool is_expected) const {
  return hash_of(finding.rule, hash_bytes(finding.topic), hash_bytes(finding.kernel),
                 stacks_.origin(finding.stack).call_path, is_expected);
}

void FindingLog::name_scope(Finding& finding) const {
  if (!finding.scope_id && scope_of_caller_ && finding.rule != Rule::coverage) finding.scope_id = scope_of_caller_();
  finding.scope = scopes_.text_of(finding.scope_id.value_or(ScopeId::none));
  for (DumpCandidate& candidate : finding.candidates) name_scope(candidate.finding);
}

void FindingLog::count(Entry& entry, const Finding& finding) {
  FindingRecord& state = *entry.state;
  ++state.count;
  state.severity = std::max(state.severity, finding.severity);
  if (entry.expected_as) return expectations_->count(*entry.expected_as, 1);
  if (finding.rule == Rule::coverage) return;
  state.last_number = ++latest_;
  if (state.count == 1) state.first_number = state.last_number;
}

FindingLog::Entry& FindingLog::count_or_add(uint64_t key, const Finding& finding) {
  auto known = entries_.find(key);
  if (known == entries_.end()) {
    FindingRecord* state =
        journal_.add(FindingRecord{.count = 0, .severity = finding.severity}, to_text(encode_finding(finding)));
    known = entries_.emplace(key, Entry{state, entries_.size(), finding.stack}).first;
    known->second.scope = finding.scope;
    if (finding.is_expected) known->second.expected_as = finding.rule;
    known->second.announced = finding.is_expected;
  }
  count(known->second, finding);
  return known->second;
}

FindingLog::Handle FindingLog::record(Finding& finding) {
  name_scope(finding);
  finding.is_expected = is_expected(finding.rule);
  uint64_t key = key_of(finding, finding.is_expected);
  finding.time_ns = journal_.touch();
  finding.is_merged = finding.rule != Rule::coverage && stacks_.is_stand_in(finding.stack);
  std::unique_lock lock(mutex_);
  // Coverage notes have a fixed set of topics.
  if (entries_.contains(key) || finding.rule == Rule::coverage ||
      per_rule_[static_cast<size_t>(finding.rule)]++ < caps::findings_per_rule) {
    return &count_or_add(key, finding);
  }
  if (brief_++ < caps::brief_findings) {
    make_brief(finding);
  } else {
    finding = merged_like(finding);
    key = hash_of(finding.rule, finding.severity);
  }
  Entry& entry = count_or_add(key, finding);
  entry.revisions = caps::revisions_per_finding;
  entry.announced = true;
  lock.unlock();
  note_cap_reached(text("{} findings", name_of(finding.rule)), caps::findings_per_rule);
  return &entry;
}

FindingLog::Handle FindingLog::report(Finding finding) {
  Handle handle = record(finding);
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(handle->announced, true)) return handle;
  }
  if (announce_) announce_(finding);
  return handle;
}

FindingLog::Handle FindingLog::report_unannounced(Finding finding) { return record(finding); }

FindingLog::Handle FindingLog::count_if_final(const Finding& like) {
  const uint64_t key = key_of(like, is_expected(like.rule));
  const std::lock_guard lock(mutex_);
  const auto known = entries_.find(key);
  if (known == entries_.end() || known->second.revisions < caps::revisions_per_finding) return nullptr;
  count(known->second, like);
  return &known->second;
}

void FindingLog::revise(Handle handle, Finding finding) {
  if (handle == nullptr) return;
  if (finding.time_ns == 0) finding.time_ns = journal_.touch();
  if (finding.scope_id) name_scope(finding);
  const std::lock_guard lock(mutex_);
  if (handle->revisions == caps::revisions_per_finding) {
    // It may stand for others by now, so it can only become graver.
    handle->state->severity = std::max(handle->state->severity, finding.severity);
    return;
  }
  handle->state->severity = finding.severity;
  if (finding.scope.empty()) finding.scope = handle->scope;
  handle->scope = finding.scope;
  finding.is_expected = handle->expected_as.has_value();
  ++handle->revisions;
  journal_.add(RevisionRecord{handle->position}, to_text(encode_finding(finding)));
}

void FindingLog::note_received(Handle handle, uint64_t count) {
  const std::lock_guard lock(mutex_);
  if (handle != nullptr) handle->state->received += count;
}

void FindingLog::note_retry(Handle handle, StackId stack, int64_t count) {
  if (handle == nullptr) return;
  const std::lock_guard lock(mutex_);
  std::vector<RetryRecord*>& retries = handle->retries;
  // One that has been taken back makes room.
  auto retry = std::ranges::find(retries, stack, &RetryRecord::stack);
  if (retry == retries.end()) retry = std::ranges::find(retries, uint64_t{0}, &RetryRecord::count);
  if (retry == retries.end() && retries.size() < caps::retries_per_finding) {
    retry = retries.insert(retry, journal_.add(RetryRecord{handle->position}));
  }
  if (retry == retries.end() || (count < 0 && (*retry)->count < static_cast<uint64_t>(-count))) return;
  (*retry)->stack = stack;
  (*retry)->count += count;
}

void FindingLog::withdraw_one(Handle handle) {
  const std::lock_guard lock(mutex_);
  if (handle == nullptr || handle->state->count == 0) return;
  --handle->state->count;
  if (handle->expected_as) expectations_->count(*handle->expected_as, -1);
}

void FindingLog::fold_later_error(Handle handle) {
  const std::lock_guard lock(mutex_);
  if (handle != nullptr) ++handle->state->later_errors;
}

uint64_t FindingLog::count_of(Handle handle) {
  const std::lock_guard lock(mutex_);
  return handle != nullptr ? handle->state->count : 0;
}

void FindingLog::write_draft(DraftRecord& draft, Finding finding) {
  finding.time_ns = journal_.touch();
  name_scope(finding);
  if (draft.store(to_text(encode_finding(finding)))) return;
  make_brief(finding);
  finding.notes = {"its details were too long to keep"};
  finding.kernel = clipped(finding.kernel, 1024);
  draft.store(to_text(encode_finding(finding)));
}

void FindingLog::announce_once(const Finding& finding) {
  const uint64_t key = key_of(finding);
  {
    const std::lock_guard lock(mutex_);
    if (!announced_drafts_.insert(key).second) return;
  }
  if (announce_) announce_(finding);
}

void FindingLog::note_coverage(std::string_view topic, std::string message, std::string hint) {
  Finding finding = make_finding(Rule::coverage, std::move(message), std::move(hint));
  finding.topic = topic;
  report(std::move(finding));
}

// Past a cap this runs for every call, so repeats skip the wording.
void FindingLog::note_cap_reached(std::string_view what, size_t cap) {
  const uint64_t key = hash_bytes(what);
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = drops_.find(key); known != drops_.end()) {
      ++known->second->state->count;
      return;
    }
  }
  Finding finding = make_finding(
      Rule::coverage,
      text("reached the cap of {} {}; further ones lose their detail, and totals are still exact", cap, what));
  finding.topic = text("cap on {}", what);
  finding.details = {{"dropped", what}, {"cap", cap}};
  Handle handle = report(std::move(finding));
  const std::lock_guard lock(mutex_);
  drops_[key] = handle;
}

}  // namespace cudawatch
