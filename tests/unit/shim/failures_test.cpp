// The checks that explain a call's failure.
#include "core/rules/launch.h"
#include "core/rules/rerun.h"
#include "core/topics.h"
#include "shim/blame/faults.h"
#include "shim/checks/api_errors.h"
#include "shim/checks/capture_conflicts.h"
#include "shim/checks/launch_errors.h"
#include "shim/checks/no_context.h"
#include "shim/checks/probe/once.h"
#include "shim/checks/unfollowed_calls.h"
#include "shim/platform/errors.h"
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

TEST_F(UnfollowedCallsTest, NotesACallThatIsNotFollowedOnlyIfItSucceeded) {
  const event::Unfollowed sparse{topics::sparse_arrays, "it is not counted"};
  send(sparse, CUDA_ERROR_INVALID_VALUE);
  EXPECT_THAT(labels(), IsEmpty());
  send(sparse);
  EXPECT_EQ(findings().at(0).message, "cuExample was called; it is not counted");
}

// Every call that the driver refuses adds to its error log.
struct ErrorLogTest : PartTest<NoPart, Place::judge> {
  ErrorLogTest() {
    start();
    refused = 0;
    cuLogsRegisterCallback([](void*, CUlogLevel, char*, size_t) { ++refused; }, nullptr, nullptr);
  }

  size_t parameters_learnt(CUfunction function) {
    Call call(tracker, *thread, symbol, std::nullopt);
    Launch launch;
    tracker.kernels.describe(call, *call.context(), {function}, launch);
    return launch.kernel->parameters.size();
  }

  static inline int refused = 0;
};

TEST_F(ErrorLogTest, GetsOneLineForAKernelWhileNobodyReadsIt) {
  EXPECT_EQ(parameters_learnt(kernel), 1U);
  EXPECT_EQ(refused, 1);
}

TEST_F(ErrorLogTest, GetsNoneFromADriverThatCountsParameters) {
  replace(driver.cuFuncGetParamCount, [](CUfunction, size_t* count) { return *count = 1, CUDA_SUCCESS; });
  EXPECT_EQ(parameters_learnt(kernel), 1U);
  EXPECT_EQ(refused, 0);
}

TEST_F(ErrorLogTest, OnceReadCostsTheArgumentsOfAKernelWithoutASignature) {
  CUmodule module = nullptr;
  CUfunction plain = nullptr;
  cuModuleLoadData(&module, ".version 8.0\n.target sm_90\n.visible .entry plain(.param .u64 data) { ret; }\n");
  ASSERT_EQ(cuModuleGetFunction(&plain, module, "plain"), CUDA_SUCCESS);
  send(event::ReadLog());
  EXPECT_EQ(parameters_learnt(kernel), 1U);
  EXPECT_THAT(labels(), IsEmpty());
  EXPECT_EQ(parameters_learnt(plain), 0U);
  EXPECT_EQ(findings().at(0).topic, topics::log_is_read);
  EXPECT_EQ(refused, 0);
}

TEST_F(ErrorLogTest, GetsNoneFromNamingARuntimeError) {
  EXPECT_EQ(error_name(9), "cudaErrorInvalidConfiguration");
  EXPECT_EQ(error_name(65), "cudaErrorLaunchMaxDepthExceeded");
  EXPECT_EQ(error_name(700), "CUDA_ERROR_ILLEGAL_ADDRESS");
  EXPECT_EQ(refused, 0);
}

TEST(Once, KeepsTheFirstResultAndTriesAgainAfterAnException) {
  Once once;
  EXPECT_THROW(once.get([]() -> CUresult { throw std::bad_alloc(); }), std::bad_alloc);
  EXPECT_EQ(once.get([] { return CUDA_ERROR_NOT_FOUND; }), CUDA_ERROR_NOT_FOUND);
  EXPECT_EQ(once.get([] { return CUDA_SUCCESS; }), CUDA_ERROR_NOT_FOUND);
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
