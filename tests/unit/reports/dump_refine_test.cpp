#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "reports/dump/refine.h"
#include "tests/unit/reports/dump_builder.h"

namespace cudawatch::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* message = "scatter<float> faulted: illegal address at app.cu:22";

class DumpRefinement : public testing::Test {
 protected:
  DumpRefinement() {
    snapshot.stacks.resize(5);
    snapshot.contexts.resize(1);
    Finding suspects = make_finding(Rule::kernel_fault, "one of these faulted", "run with --blame dump");
    suspects.certain = false;
    suspects.count = 2;
    suspects.time_ns = 500;
    suspects.later_errors = 3;
    suspects.awaits_dump = true;
    snapshot.findings.push_back(suspects);
  }

  Finding& add_candidate(const char* symbol, uint32_t stack, uint32_t blocks = 8) {
    Finding finding = make_finding(Rule::kernel_fault, "if guilty");
    finding.stack = StackId{stack};
    finding.stack_label = "launched";
    finding.notes = {"its arguments"};
    return snapshot.findings[0]
        .candidates.emplace_back(DumpCandidate{symbol, {blocks, 1, 1}, {64, 1, 1}, finding})
        .finding;
  }

  void add_configuration(uint32_t stack, uint32_t blocks, uint64_t launches) {
    snapshot.kernels = {{{ContextId{1}}, scale_symbol}, {{ContextId{1}}, scatter_symbol}};
    snapshot.configurations.push_back({.kernel = KernelId{2},
                                       .first_stack = StackId{stack},
                                       .shape = {{blocks, 1, 1}, {64, 1, 1}},
                                       .launches = launches,
                                       .refused = launches == 0 ? 1U : 0U});
  }

  DumpWarp& guilty() { return dump.sms[1].warps[1]; }

  const Finding& only_finding() {
    EXPECT_EQ(snapshot.findings.size(), 1);
    EXPECT_TRUE(snapshot.findings.at(0).candidates.empty());
    return snapshot.findings.at(0);
  }

  const Finding& refined() {
    refine_with_dump(snapshot, dump.bytes());
    return only_finding();
  }

  void expect_suspects(const std::string& reason) {
    EXPECT_EQ(only_finding().message, "one of these faulted");
    EXPECT_FALSE(only_finding().certain);
    EXPECT_THAT(only_finding().notes, ElementsAre(HasSubstr(reason)));
  }

  Snapshot snapshot;
  Dump dump = sample_dump();
};

TEST_F(DumpRefinement, PicksBySymbolAndThenBySize) {
  add_candidate(scale_symbol, 1);
  add_candidate(scatter_symbol, 2, 16);
  add_candidate(scatter_symbol, 3);
  const Finding& finding = refined();
  EXPECT_EQ(finding.message, message);
  EXPECT_EQ(finding.kernel, "scatter<float>");
  EXPECT_TRUE(finding.certain);
  EXPECT_EQ(finding.stack, StackId{3});
  EXPECT_THAT(finding.related, IsEmpty());
  EXPECT_THAT(finding.notes,
              ElementsAre("cudaErrorIllegalAddress raised in block (3,0,0), by thread (37,0,0)", "its arguments"));
  EXPECT_THAT(std::tuple(finding.count, finding.time_ns, finding.later_errors), FieldsAre(2, 500, 3));
  EXPECT_EQ(finding.details, Json::parse(R"({"device_file": "/src/app.cu", "device_line": 22, "offset": 80,
      "device_function": "scatter<float>", "block_index": [3, 0, 0], "thread_index": [37, 0, 0],
      "thread_exact": true, "fault": "illegal address", "fault_error": "cudaErrorIllegalAddress"})"));
}

TEST_F(DumpRefinement, NamesEachOtherLaunchSiteOnce) {
  for (uint32_t stack : {2, 4, 2, 4}) add_candidate(scatter_symbol, stack, stack);
  dump.sms[1].warps.clear();
  const Finding& finding = refined();
  EXPECT_TRUE(finding.certain);
  EXPECT_EQ(finding.stack, StackId{2});
  EXPECT_THAT(finding.related, ElementsAre(FieldsAre("or launched", StackId{4})));
  EXPECT_THAT(finding.notes, Contains(HasSubstr("the launch is one of 4 from 2 places")));
  EXPECT_FALSE(finding.details.contains("thread_index"));
}

TEST_F(DumpRefinement, GivesTheUsersLineForCodeFromCudasHeaders) {
  add_candidate(scatter_symbol, 1);
  guilty().error_pc = scatter_address + 0x90;
  const Finding& finding = refined();
  EXPECT_THAT(finding.message, testing::EndsWith("at app.cu:5"));
  EXPECT_THAT(finding.notes,
              ElementsAre(HasSubstr("by the warp of thread (37,0,0)"),
                          "on the device in atomicAdd at device_atomic_functions.hpp:107",
                          "called from count at app.cu:5", "called from scatter<float> at app.cu:23", "its arguments"));
}

TEST_F(DumpRefinement, GivesTheOffsetWithoutLineInformation) {
  add_candidate(scatter_symbol, 1).hint = "argument 1 is null";
  dump.cubins = {build_cubin({{scatter_symbol, scatter_address}})};
  const Finding& finding = refined();
  EXPECT_EQ(finding.message, "scatter<float> faulted: illegal address at scatter<float>+0x50");
  EXPECT_EQ(finding.hint, "argument 1 is null");
  EXPECT_THAT(finding.notes.back(), HasSubstr("-lineinfo"));
  EXPECT_FALSE(finding.details.contains("device_line"));
}

TEST_F(DumpRefinement, GivesItsOwnHintIfTheArgumentsGaveNone) {
  add_candidate(scatter_symbol, 1);
  EXPECT_THAT(refined().hint, HasSubstr("in bounds"));
}

TEST_F(DumpRefinement, DropsTheLastBlocksClueIfAMiddleBlockFaulted) {
  add_candidate(scatter_symbol, 1);
  snapshot.findings[0].candidates[0].edge_clue = "the last block runs past its end";
  EXPECT_THAT(refined().notes, Not(Contains(HasSubstr("last block"))));
}

TEST_F(DumpRefinement, KeepsTheLastBlocksClueIfTheBlockIsUnknown) {
  add_candidate(scatter_symbol, 1);
  DumpCandidate& candidate = snapshot.findings[0].candidates[0];
  candidate.edge_clue = "the last block runs past its end";
  candidate.edge_hint = "return early";
  dump.sms[1].warps.clear();
  EXPECT_THAT(refined().notes, Contains(HasSubstr("last block")));
  EXPECT_THAT(only_finding().hint, HasSubstr("return early"));
}

TEST_F(DumpRefinement, DoesNotExplainAnAssertByTheArguments) {
  add_candidate(scatter_symbol, 1).hint = "argument 1 is null";
  guilty().exception = DeviceException::assertion;
  EXPECT_THAT(refined().hint, HasSubstr("the condition that failed"));
}

TEST_F(DumpRefinement, KeepsTheBlockSizeApartFromTheBlockIndex) {
  add_candidate(scatter_symbol, 1).details["block"] = {64, 1, 1};
  EXPECT_EQ(refined().details.at("block"), Json({64, 1, 1}));
  EXPECT_EQ(only_finding().details.at("block_index"), Json({3, 0, 0}));
}

TEST_F(DumpRefinement, OwnsUpToAMisalignmentOnlyIfTheGuardCouldCauseIt) {
  const Snapshot before = snapshot;
  const auto hint_for = [&](DeviceException exception, uint64_t guard_align) {
    snapshot = before;
    add_candidate(scatter_symbol, 1);
    snapshot.findings[0].guard_align = guard_align;
    guilty().exception = exception;
    return refined().hint;
  };
  EXPECT_THAT(hint_for(DeviceException::misaligned_address, 16), HasSubstr("--guard-align 256"));
  EXPECT_THAT(only_finding().notes, Contains(HasSubstr("may be cudawatch's own")));
  EXPECT_THAT(hint_for(DeviceException::misaligned_address, 256), Not(HasSubstr("--guard")));
  EXPECT_THAT(hint_for(DeviceException::misaligned_address, 0), Not(HasSubstr("--guard")));
  EXPECT_THAT(hint_for(DeviceException::illegal_address, 16), Not(HasSubstr("--guard")));
}

TEST_F(DumpRefinement, OwnsUpToAMisalignmentInAKernelThatIsNoCandidate) {
  add_candidate(scale_symbol, 1);
  snapshot.findings[0].guard_align = 16;
  guilty().exception = DeviceException::misaligned_address;
  EXPECT_THAT(refined().hint, HasSubstr("--guard-align 256"));
}

TEST_F(DumpRefinement, FallsBackToTheKernelsFirstLaunch) {
  add_candidate(scale_symbol, 1);
  add_configuration(2, 16, 1);
  add_configuration(3, 8, 0);
  add_configuration(4, 8, 50);
  const Finding& finding = refined();
  EXPECT_EQ(finding.message, message);
  EXPECT_EQ(finding.stack, StackId{4});
  EXPECT_EQ(finding.stack_label, "first launched as <<<(8,1,1), (64,1,1)>>>");
  EXPECT_THAT(finding.notes, Contains(HasSubstr("may be a later one")));
  EXPECT_THAT(finding.hint, Not(HasSubstr("--blame")));
}

TEST_F(DumpRefinement, SaysWhenTheFirstLaunchHadAnotherSize) {
  add_configuration(2, 16, 1);
  EXPECT_THAT(refined().notes, Contains(HasSubstr("another one, as <<<(8,1,1), (64,1,1)>>>")));
  EXPECT_EQ(only_finding().stack, StackId{2});
}

TEST_F(DumpRefinement, AddsAFindingIfTheJournalHasNone) {
  snapshot.findings.clear();
  add_configuration(4, 8, 1);
  const Finding& finding = refined();
  EXPECT_EQ(finding.message, message);
  EXPECT_EQ(finding.severity, Severity::error);
  EXPECT_EQ(finding.context, ContextId{1});
  EXPECT_EQ(finding.stack, StackId{4});
}

TEST_F(DumpRefinement, LeavesAFaultWithAnotherCauseAlone) {
  snapshot.findings[0] = make_finding(Rule::kernel_fault, "wrote past its buffer");
  snapshot.findings[0].topic = "canary";
  snapshot.findings[0].certain = false;
  refine_with_dump(snapshot, dump.bytes());
  ASSERT_EQ(snapshot.findings.size(), 2);
  EXPECT_EQ(snapshot.findings[0].message, "wrote past its buffer");
  EXPECT_EQ(snapshot.findings[1].message, message);
}

TEST_F(DumpRefinement, NamesAKernelWhoseLaunchWasNotSeen) {
  EXPECT_EQ(refined().message, message);
  EXPECT_EQ(only_finding().stack, StackId::none);
  EXPECT_THAT(only_finding().notes, Contains(HasSubstr("did not see this launch")));
}

class SharedDumpFunction : public DumpRefinement {
 protected:
  SharedDumpFunction() {
    dump.cubins = {build_cubin({{scale_symbol, scale_address},
                                {scatter_symbol, scatter_address},
                                {"_Z5storePf", 0x7f00'0000'2000, 64, false}})};
    dump.sms = {{DeviceException::illegal_address, 0x7f00'0000'2010}};
    add_candidate("elsewhere", 1);
    add_candidate(scatter_symbol, 2);
  }
};

TEST_F(SharedDumpFunction, BlamesTheOnlySuspectFromItsModule) {
  EXPECT_EQ(refined().message, "scatter<float> faulted: illegal address at store+0x10");
}

TEST_F(SharedDumpFunction, KeepsTheSuspectsIfSeveralCouldCallIt) {
  add_candidate(scale_symbol, 3);
  refined();
  expect_suspects("(illegal address at store+0x10) in a function that several kernels share");
}

TEST_F(DumpRefinement, KeepsTheSuspectsOfATruncatedDump) {
  add_candidate(scatter_symbol, 1);
  refine_with_dump(snapshot, dump.bytes().substr(0, 1024));
  expect_suspects("the GPU core dump is truncated after 1 KiB");
}

TEST_F(DumpRefinement, AnUnreadableDumpIsStillAFault) {
  snapshot.findings.clear();
  snapshot.process.command = {"./app"};
  refine_with_dump(snapshot, dump.bytes().substr(0, 1024));
  EXPECT_EQ(only_finding().details.at("settle_with"), "cudawatch run --blame sync -- ./app");
  EXPECT_EQ(only_finding().severity, Severity::error);
  EXPECT_FALSE(only_finding().certain);
}

TEST_F(DumpRefinement, ADumpWithoutAFaultRaisesNoAlarm) {
  snapshot.findings.clear();
  dump.sms.pop_back();
  refine_with_dump(snapshot, dump.bytes());
  EXPECT_THAT(snapshot.findings, IsEmpty());
}

class DumpFile : public DumpRefinement {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
    std::ofstream(folder + "/1.dump", std::ios::binary) << dump.bytes();
    add_candidate(scatter_symbol, 1);
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  void refine_with(const std::string& name) {
    snapshot.process.dump_file = name;
    snapshot = refined_by_dump(snapshot, folder + "/1.journal");
  }

  std::string folder = testing::TempDir() + "/dump-XXXXXX";
};

TEST_F(DumpFile, IsFoundBesideTheJournal) {
  refine_with("1.dump");
  EXPECT_EQ(only_finding().message, message);
}

TEST_F(DumpFile, ThatIsMissingKeepsTheSuspects) {
  refine_with("2.dump");
  expect_suspects("is missing");
}

TEST_F(DumpFile, ThatIsMissingIsNormalWithoutAFault) {
  snapshot.findings.clear();
  refine_with("2.dump");
  EXPECT_THAT(snapshot.findings, IsEmpty());
}

TEST_F(DumpFile, MustHaveAPlainName) {
  refine_with(folder + "/1.dump");
  expect_suspects("not a plain one");
}

TEST_F(DumpFile, IsNeverAPipe) {
  ASSERT_EQ(mkfifo((folder + "/pipe").c_str(), 0600), 0);
  refine_with("pipe");
  expect_suspects("is missing");
}

TEST_F(DumpFile, IsNotLookedForInOtherModes) {
  refine_with("");
  EXPECT_THAT(only_finding().notes, IsEmpty());
}

}  // namespace
}  // namespace cudawatch::test
