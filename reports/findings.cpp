#include "reports/findings.h"

#include <algorithm>

#include "core/hash.h"
#include "core/rules/state_rules.h"
#include "core/scope.h"
#include "core/text.h"
#include "reports/google_test.h"

namespace cudawatch {
namespace {

Json printable_json(const Json& value) {
  if (value.is_string()) return printable(value.get_ref<const std::string&>());
  if (!value.is_structured()) return value;
  Json clean(value.type());
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (value.is_array()) {
      clean.push_back(printable_json(*item));
    } else {
      clean[printable(item.key())] = printable_json(*item);
    }
  }
  return clean;
}

void make_printable(Finding& finding) {
  for (std::string* field : {&finding.topic, &finding.message, &finding.hint, &finding.kernel, &finding.first_suspect,
                             &finding.stack_label, &finding.scope}) {
    *field = printable(*field);
  }
  for (std::string& note : finding.notes) note = printable(note);
  for (std::string& suspect : finding.suspects) suspect = printable(suspect);
  for (RelatedStack& related : finding.related) related.label = printable(related.label);
  finding.details = finding.details.is_object() ? printable_json(finding.details) : Json::object();
}

// Memory that was reported as growth is not reported again as a leak, but it has leaked all the same.
uint64_t unfreed_bytes(const Finding& finding, Ending ending) {
  const bool unfreed = finding.rule == Rule::leak || (finding.rule == Rule::growth && ending != Ending::running);
  return unfreed && finding.severity != Severity::note ? finding.bytes : 0;
}

bool is_more_severe(const Finding& a, const Finding& b) {
  return std::tuple(a.severity, a.certain, a.bytes) > std::tuple(b.severity, b.certain, b.bytes);
}

// "{lambda()#2}" is numbered by its position in the file.
std::string without_lambda_numbers(std::string_view name) {
  std::string plain;
  for (char c : name) {
    if (!(plain.ends_with('#') && c >= '0' && c <= '9')) plain += c;
  }
  return plain;
}

}  // namespace

std::vector<Finding> findings_of(const Snapshot& snapshot, Symbolizer::Stacks& stacks) {
  std::vector<Finding> findings = all_findings(snapshot, [&](StackId id) { return stacks[id]->origin(); });
  // The first cause leads. What follows from the last state stays at the end.
  std::stable_sort(findings.begin(), findings.begin() + std::ssize(snapshot.findings),
                   [](const Finding& a, const Finding& b) { return a.time_ns < b.time_ns; });
  return findings;
}

std::string fingerprint_of(const Finding& finding, const CallStack& stack) {
  uint64_t hash = hash_bytes(name_of(former_rule(finding.rule)));
  hash = hash_bytes(finding.topic, hash);
  hash = hash_bytes(without_lambda_numbers(finding.kernel), hash);
  if (const Place* site = stack.site()) {
    // Only the bare name is the same whether or not the function was inlined.
    hash = hash_bytes(bare_name(site->function), hash);
    hash = hash_bytes(base_name(site->file.empty() ? site->module : site->file), hash);
  }
  return text("{:016x}", hash);
}

void sort_by_severity(std::vector<ReportFinding>& findings) {
  std::stable_sort(findings.begin(), findings.end(), [](const ReportFinding& a, const ReportFinding& b) {
    return a.finding.severity > b.finding.severity;
  });
}

void FindingMerger::add(Finding finding, size_t process, const Snapshot& snapshot, Symbolizer::Stacks& stacks) {
  const StackRef& stack = stacks[finding.stack];
  finding.scope = scope_text(finding.scope, finding.is_at_witness ? "" : google_test_in(*stack));
  make_printable(finding);
  const uint64_t key = hash_of(finding.rule, hash_bytes(finding.topic), hash_bytes(finding.kernel),
                               stack->origin().call_site, finding.is_expected);
  const auto [entry, is_new] = index_.try_emplace(key, merged_.size());
  if (is_new) merged_.push_back({.finding = {.count = 0}});
  ReportFinding& merged = merged_[entry->second];

  merged.occurrences.push_back({process, finding.context, finding.time_ns, finding.count,
                                unfreed_bytes(finding, snapshot.ending), finding.lasted_ns, finding.scope});
  const uint64_t count = merged.finding.count + finding.count;
  const uint64_t later_errors = merged.finding.later_errors + finding.later_errors;
  if (is_new || is_more_severe(finding, merged.finding)) {
    std::swap(merged.occurrences.front(), merged.occurrences.back());
    merged.stack = stack;
    merged.related.clear();
    for (const RelatedStack& related : finding.related) merged.related.push_back(stacks[related.stack]);
    merged.fingerprint = fingerprint_of(finding, *stack);
    merged.finding = std::move(finding);
  }
  merged.finding.count = count;
  merged.finding.later_errors = later_errors;
}

std::vector<ReportFinding> FindingMerger::finish() && {
  sort_by_severity(merged_);
  return std::move(merged_);
}

}  // namespace cudawatch
