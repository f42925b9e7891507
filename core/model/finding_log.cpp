#include "core/model/finding_log.h"

#include "core/journal/finding_codec.h"

namespace cudawatch {

uint64_t FindingLog::key_of(const Finding& finding) const {
  return hash_of(finding.rule, hash_bytes(finding.topic), hash_bytes(finding.kernel),
                 stacks_.origin(finding.stack).call_path);
}

FindingLog::Handle FindingLog::record(Finding& finding) {
  const uint64_t key = key_of(finding);
  finding.time_ns = journal_.touch();
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = entries_.find(key); known != entries_.end()) {
      ++known->second.state->count;
      known->second.state->severity = std::max(known->second.state->severity, finding.severity);
      return &known->second;
    }
    // Coverage notes have a fixed set of topics.
    size_t& of_rule = per_rule_[static_cast<size_t>(finding.rule)];
    if (of_rule < caps::findings_per_rule || finding.rule == Rule::coverage) {
      ++of_rule;
      const Entry entry{journal_.add(FindingRecord{.severity = finding.severity}, to_text(encode_finding(finding))),
                        entries_.size()};
      return &(entries_[key] = entry);
    }
  }
  note_cap_reached(text("{} findings", name_of(finding.rule)), caps::findings_per_rule);
  return nullptr;
}

FindingLog::Handle FindingLog::report(Finding finding) {
  Handle handle = record(finding);
  if (handle == nullptr) return handle;
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(handle->announced, true)) return handle;
  }
  if (announce_) announce_(finding);
  return handle;
}

FindingLog::Handle FindingLog::report_unannounced(Finding finding) { return record(finding); }

FindingLog::Handle FindingLog::count_if_final(const Finding& like) {
  const uint64_t key = key_of(like);
  const std::lock_guard lock(mutex_);
  const auto known = entries_.find(key);
  if (known == entries_.end() || known->second.revisions < caps::revisions_per_finding) return nullptr;
  ++known->second.state->count;
  known->second.state->severity = like.severity;
  return &known->second;
}

void FindingLog::revise(Handle handle, Finding finding) {
  if (handle == nullptr) return;
  if (finding.time_ns == 0) finding.time_ns = journal_.touch();
  const std::lock_guard lock(mutex_);
  handle->state->severity = finding.severity;
  if (handle->revisions == caps::revisions_per_finding) return;
  ++handle->revisions;
  journal_.add(RevisionRecord{handle->position}, to_text(encode_finding(finding)));
}

void FindingLog::set_severity(Handle handle, Severity severity) {
  const std::lock_guard lock(mutex_);
  if (handle != nullptr) handle->state->severity = severity;
}

void FindingLog::withdraw_one(Handle handle) {
  const std::lock_guard lock(mutex_);
  if (handle != nullptr && handle->state->count > 0) --handle->state->count;
}

void FindingLog::fold_later_error(Handle handle) {
  const std::lock_guard lock(mutex_);
  if (handle != nullptr) ++handle->state->later_errors;
}

uint64_t FindingLog::count_of(Handle handle) {
  const std::lock_guard lock(mutex_);
  return handle != nullptr ? handle->state->count : 0;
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
  Finding finding =
      make_finding(Rule::coverage,
                   text("reached the cap of {} {}; further ones were dropped, and totals are still exact", cap, what));
  finding.topic = text("cap on {}", what);
  finding.details = {{"dropped", what}, {"cap", cap}};
  Handle handle = report(std::move(finding));
  const std::lock_guard lock(mutex_);
  drops_[key] = handle;
}

}  // namespace cudawatch
