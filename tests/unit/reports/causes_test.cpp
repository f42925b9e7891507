#include <gmock/gmock.h>

#include "reports/dump/refine.h"
#include "reports/dump/wording.h"
#include "reports/gate/gate.h"
#include "reports/report_builder.h"
#include "reports/reruns/settle.h"
#include "tests/unit/reports/dump_builder.h"
#include "tests/unit/reports/test_process.h"

namespace cudawatch::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Finding described(const DeviceFault& fault, const std::string& clue = {}) {
  Finding finding = make_finding(Rule::kernel_fault, {}, clue);
  describe_fault(finding, scale_symbol, fault);
  return finding;
}

TEST(DeviceLimits, AStackOverflowOutweighsAClueAmongTheArguments) {
  for (const uint32_t number : {2, 3, 9, 33, 35}) {
    const Finding finding = described({DeviceException{number}}, "check the null argument");
    EXPECT_THAT(finding.message, HasSubstr("stack overflow"));
    EXPECT_EQ(finding.hint, raise_the_stack);
  }
}

TEST(DeviceLimits, ABadAccessToAFunctionsOwnFrameIsProbablyTheStack) {
  DeviceFault fault{DeviceException::out_of_range_address};
  EXPECT_THAT(described(fault).hint, Not(HasSubstr("cudaLimit")));
  fault.is_in_called_function = true;
  EXPECT_THAT(described(fault).notes.back(), HasSubstr("if that function recurses, raise cudaLimitStackSize"));
  fault.recurses = true;
  EXPECT_THAT(described(fault).notes.front(), HasSubstr("a guess"));
  fault.uses_own_stack_frame = true;
  EXPECT_THAT(described(fault).notes.front(), HasSubstr("probably a stack overflow"));
  EXPECT_EQ(described(fault).hint, raise_the_stack);
}

TEST(DeviceLimits, TheHeapIsAGuess) {
  const Finding finding = described({.exception = DeviceException::illegal_address, .calls_malloc = true});
  EXPECT_THAT(finding.notes.front(), HasSubstr("a guess"));
  EXPECT_THAT(finding.hint, testing::AllOf(HasSubstr("cudaLimitMallocHeapSize"), Not(HasSubstr("index"))));
  EXPECT_THAT(described({.exception = DeviceException::misaligned_address, .calls_malloc = true}).hint,
              Not(HasSubstr("cudaLimit")));
}

Report report_on(const TestProcess& process) {
  ReportBuilder builder;
  builder.add(process);
  return std::move(builder).finish();
}

struct Settling : testing::Test {
  Settling() {
    first.process.run_id = "first";
    Finding& finding = first.finding(Rule::kernel_fault, first.stack({{"main", "app.py", 1}}), "scale faulted");
    finding.kernel = "scale";
    finding.notes = {"its arguments"};
    finding.settled_by = Check::dump;
    again.finding(Rule::leak, again.stack({{"main", "app.py", 9}}));
    again.finding(Rule::kernel_fault, again.stack({{"main", "app.py", 2}})).kernel = "scale";
  }

  ReportFinding settled(Check check) {
    Report report = report_on(first);
    EXPECT_EQ(next_check(report, "first"), check);
    EXPECT_EQ(next_check(report, "another"), Check::none);
    settle(report, "first", {"again", check}, report_on(again));
    EXPECT_EQ(report.findings.size(), 1U);
    EXPECT_NE(next_check(report, "first"), check);
    return report.findings.at(0);
  }

  TestProcess first, again;
};

TEST_F(Settling, ADumpAddsToTheFirstRunsLaunch) {
  describe_fault(again.findings.back(), scale_symbol, {DeviceException::warp_stack_overflow});
  const ReportFinding item = settled(Check::dump);
  EXPECT_THAT(item.finding.message, HasSubstr("scale faulted: stack overflow"));
  EXPECT_EQ(item.finding.hint, raise_the_stack);
  EXPECT_THAT(item.finding.notes, ElementsAre(HasSubstr("raised by"), "its arguments"));
  EXPECT_EQ(item.stack->site()->line, 1U);
}

TEST_F(Settling, ADumpThatHasOnlyTheKindStillNamesTheLimit) {
  again.findings.back().awaits_dump = true;
  refine_with_dump(again, Dump{.sms = {{DeviceException::warp_stack_overflow}}}.bytes());
  EXPECT_EQ(settled(Check::dump).finding.hint, raise_the_stack);
}

TEST_F(Settling, OnlyASuspectCanBeTheAnswer) {
  Finding& open = first.findings.front();
  open.certain = false;
  open.settled_by = Check::sync;
  open.suspects = {"shift", "scale"};
  const ReportFinding item = settled(Check::sync);
  EXPECT_TRUE(item.finding.certain);
  EXPECT_EQ(item.stack->site()->line, 2U);
  EXPECT_EQ(item.fingerprint, report_on(first).findings.at(0).fingerprint);
  open.suspects = {"shift", "blur"};
  EXPECT_EQ(settled(Check::sync).reruns.at(0).outcome, RerunResult::Outcome::different);
  EXPECT_FALSE(settled(Check::sync).finding.certain);
}

TEST(FormerRule, WhatUsersWroteForAnApiErrorHoldsForCopyArguments) {
  const auto report_with = [](Rule rule) {
    TestProcess process;
    process.finding(rule, process.stack({{"upload", "app.py", 1}})).topic = "cudaMemcpy 1";
    return report_on(process);
  };
  const auto violations = [&](const Gate& gate) {
    Report report = report_with(Rule::copy_arguments);
    apply_gate(gate, report);
    return report.verdict.violations;
  };
  Gate gate{default_options()};
  EXPECT_EQ(violations(gate), 1U);
  EXPECT_EQ(violations({gate.options, parse_suppressions("api-error:upload", "file")}), 0U);
  const Baseline::Known known{report_with(Rule::api_error).findings.at(0).fingerprint, Severity::warning};
  EXPECT_EQ(violations({gate.options, {}, Baseline{{known}}}), 0U);
  gate.options.fail_on = {};
  gate.options.fail_on.rules.set(static_cast<size_t>(Rule::api_error));
  EXPECT_EQ(violations(gate), 1U);
}

}  // namespace
}  // namespace cudawatch::test
