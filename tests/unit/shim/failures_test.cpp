// The checks that explain a call's failure.
#include "core/rules/launch.h"
#include "core/rules/rerun.h"
#include "shim/blame/faults.h"
#include "shim/checks/api_errors.h"
#include "shim/checks/capture_conflicts.h"
#include "shim/checks/launch_errors.h"
#include "shim/checks/no_context.h"
#include "shim/checks/unfollowed_calls.h"
#include "tests/unit/shim/fixture.h"

namespace cudawatch::test {
namespace {

struct ApiErrorsTest : PartTest<ApiErrors, Place::judge> {
  ApiErrorsTest() { start(model.stacks); }
};

TEST_F(ApiErrorsTest, KeepsOneFindingForEachCallAndCode) {
  for (const CUresult code : {CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_INVALID_HANDLE}) {
    EXPECT_TRUE(conclude("cuEventRecord", code).is_explained);
  }
  EXPECT_THAT(labels(), ElementsAre("warning api-error x2", "warning api-error"));
}

TEST_F(ApiErrorsTest, LeavesAFailureThatIsNotFinal) {
  EXPECT_FALSE(conclude("cuEventRecord", CUDA_ERROR_INVALID_VALUE, event::Failure{false}).is_explained);
  EXPECT_THAT(labels(), IsEmpty());
}

struct NoContextTest : PartTest<NoContext, Place::judge> {
  NoContextTest() { start(model.findings); }
  void succeed(std::string_view api) { conclude(api, CUDA_SUCCESS, event::Return()); }
};

TEST_F(NoContextTest, ReportsDriverCallsAndPointsToTheContext) {
  EXPECT_FALSE(conclude("cudaMalloc", CUDA_ERROR_INVALID_CONTEXT).is_explained);
  EXPECT_FALSE(conclude("cuMemAlloc_v2", CUDA_ERROR_INVALID_VALUE).is_explained);
  EXPECT_TRUE(conclude("cuMemAlloc_v2", CUDA_ERROR_INVALID_CONTEXT).is_explained);
  ASSERT_THAT(labels(), ElementsAre("error no-context"));
  EXPECT_EQ(findings()[0].related.size(), 1U);
}

TEST_F(NoContextTest, WithdrawsATryThatIsRepeatedOnceThereIsAContext) {
  conclude("cuMemAlloc_v2", CUDA_ERROR_INVALID_CONTEXT);
  succeed("cuDevicePrimaryCtxRetain");
  succeed("cuMemAlloc_v2");
  EXPECT_THAT(labels(), IsEmpty());
}

TEST_F(NoContextTest, StandsIfAnotherCallComesBeforeTheRetry) {
  conclude("cuMemAlloc_v2", CUDA_ERROR_INVALID_CONTEXT);
  succeed("cuStreamCreate");
  succeed("cuMemAlloc_v2");
  EXPECT_THAT(labels(), ElementsAre("error no-context"));
}

struct CaptureConflictsTest : PartTest<CaptureConflicts, Place::judge> {
  CaptureConflictsTest() { start(tracker.captures); }
};

TEST_F(CaptureConflictsTest, FoldsWhatFollowsIntoTheCallThatBrokeTheCapture) {
  const CUstream stream = create_stream();
  send(event::BeginCapture{stream, true});
  conclude("cuMemAlloc_v2", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  conclude("cuLaunchKernel", CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  send(event::EndCapture{{Kind::graph, nullptr}, stream}, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  EXPECT_THAT(labels(), ElementsAre("error capture-conflict +2"));
}

TEST_F(CaptureConflictsTest, NeedsACaptureThatWasBuiltRightly) {
  conclude("cuMemAlloc_v2", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  send(event::BeginCapture{create_stream(), true});
  conclude("cuStreamWaitEvent", CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  EXPECT_THAT(labels(), IsEmpty());
}

struct LaunchErrorsTest : PartTest<LaunchErrors, Place::judge> {
  void begin(std::optional<Dim3> max_grid = {}) { start(model, tracker.kernels, retries, max_grid); }

  // The finding as it would be with that fate, so that no wording is repeated here.
  void expect_fate(rules::ErrorHandling fate) const {
    ASSERT_THAT(labels(), ElementsAre("error launch-grid"));
    EXPECT_EQ(findings()[0].notes, rules::with_error_handling({}, fate).notes);
  }

  static constexpr Dim3 too_tall{1, 65536, 1};
};

TEST_F(LaunchErrorsTest, CannotTellTheFateWithoutCupti) {
  begin();
  EXPECT_TRUE(run_on(0, too_tall).is_explained);
  expect_fate(rules::ErrorHandling::unknown);
}

TEST_F(LaunchErrorsTest, ADriverLaunchReturnsItsError) {
  begin();
  has_cupti = true;
  run_on(0, too_tall);
  send(event::ReadError());
  expect_fate(rules::ErrorHandling::returned);
}

TEST_F(LaunchErrorsTest, FollowsASilentErrorUntilItIsRead) {
  begin();
  has_cupti = true;
  const CUdeviceptr buffer = allocate(64);
  thread->runtime.name = "cudaLaunchKernel";
  run_on(buffer, too_tall);
  thread->runtime = {};
  send(event::Copy{{}, {buffer, 64}, {}, CU_STREAM_LEGACY});
  expect_fate(rules::ErrorHandling::unread);
  send(event::Copy{{}, {}, {buffer, 64}, CU_STREAM_LEGACY});
  expect_fate(rules::ErrorHandling::unread_and_copied);
  send(event::ReadError());
  expect_fate(rules::ErrorHandling::read);
}

TEST_F(LaunchErrorsTest, DoesNotBlameTheShapeForAnEarlierFault) {
  begin();
  EXPECT_FALSE(send(launch_in(CU_STREAM_LEGACY, 0, too_tall), CUDA_ERROR_ILLEGAL_ADDRESS).is_explained);
  EXPECT_THAT(labels(), IsEmpty());
}

TEST_F(LaunchErrorsTest, MaxGridReportsALaunchAndLetsItRun) {
  begin(Dim3{100, 100, 100});
  run_on(0, {100, 100, 100});
  EXPECT_THAT(labels(), IsEmpty());
  EXPECT_EQ(run_on(0, {1, 1, 101}).result, CUDA_SUCCESS);
  ASSERT_THAT(labels(), ElementsAre("error launch-grid"));
  EXPECT_EQ(findings()[0].topic, "grid.z");
}

struct UnfollowedCallsTest : PartTest<UnfollowedCalls, Place::judge> {
  UnfollowedCallsTest() { start(model.findings); }
};

TEST_F(UnfollowedCallsTest, NotesUnwrappedLaunchesOnce) {
  run_on(allocate(64));
  EXPECT_THAT(labels(), IsEmpty());
  is_wrapped = false;
  run_on(0);
  run_on(0);
  EXPECT_THAT(labels(), ElementsAre("note coverage"));
}

TEST_F(UnfollowedCallsTest, NotesOnlyAnAllocationThatSucceeded) {
  is_wrapped = false;
  allocate(1000 * GiB);
  EXPECT_THAT(labels(), IsEmpty());
  allocate(64);
  EXPECT_THAT(labels(), ElementsAre("note coverage"));
}

struct FaultsTest : PartTest<Faults, Place::beside_launches> {
  void begin(Blame blame) {
    options.blame = blame;
    start(tracker, rules::Rerun{options});
  }
};

TEST_F(FaultsTest, BlamesTheUnfinishedKernelAndFoldsLaterErrors) {
  begin(Blame::off);
  run_on(0);
  EXPECT_FALSE(conclude("cuEventRecord", CUDA_ERROR_INVALID_VALUE).is_explained);
  EXPECT_TRUE(conclude("cuCtxSynchronize", CUDA_ERROR_ILLEGAL_ADDRESS).is_explained);
  EXPECT_TRUE(conclude("cuEventRecord", CUDA_ERROR_INVALID_VALUE).is_explained);
  ASSERT_THAT(labels(), ElementsAre("error kernel-fault +1"));
  EXPECT_EQ(findings()[0].kernel, "scale");
}

TEST_F(FaultsTest, BlameSyncFindsAFaultAtItsLaunch) {
  begin(Blame::sync);
  run_on(0);
  EXPECT_THAT(labels(), IsEmpty());
  replace(driver.cuStreamSynchronize, [](CUstream) { return CUDA_ERROR_ILLEGAL_ADDRESS; });
  EXPECT_EQ(run_on(0).result, CUDA_SUCCESS);
  ASSERT_THAT(labels(), ElementsAre("error kernel-fault"));
  EXPECT_TRUE(findings()[0].certain);
}

TEST_F(FaultsTest, FindsAFaultThatTheProgramDestroysUnseen) {
  begin(Blame::off);
  run_on(0);
  replace(driver.cuStreamQuery, [](CUstream) { return CUDA_ERROR_ILLEGAL_ADDRESS; });
  send(event::DestroyContext{context});
  EXPECT_THAT(labels(), ElementsAre("error kernel-fault"));
}

}  // namespace
}  // namespace cudawatch::test
