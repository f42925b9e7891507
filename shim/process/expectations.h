#pragma once
#include "core/model/finding_log.h"
#include "core/topics.h"

namespace cudawatch {

// Not the watch's, since a test may expect a finding before CUDA has started.
inline constinit Expectations expectations;

// One that was never ended has excused whatever came after its test, so the run must not pass.
inline void report_open_expectations(FindingLog& findings) {
  for (const RuleInfo& info : all_rules) {
    if (!expectations.is_open(info.rule)) continue;
    Finding finding = make_finding(Rule::coverage, text("a test began to expect {} and never ended that", info.name),
                                   "call cudawatch_end_expect on every path that leaves the test");
    finding.severity = Severity::error;
    finding.topic = topics::open_expectation;
    findings.report(std::move(finding));
  }
}

}  // namespace cudawatch
