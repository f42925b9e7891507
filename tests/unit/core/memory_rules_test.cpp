// The rules about how much memory is held, and by whom.
#include <deque>
#include <random>

#include "core/journal/reader.h"
#include "core/rules/capacity.h"
#include "core/rules/fragmentation.h"
#include "core/rules/out_of_memory.h"
#include "core/rules/state_rules.h"
#include "tests/unit/core/watched.h"

namespace cudawatch::test {
namespace {

using testing::AllOf;

constexpr const char* pytorch = "libc10_cuda.so";
constexpr const char* cufft = "libcufft.so.12";

uint64_t detail(const Finding& finding, const char* key) { return finding.details.at(key).get<uint64_t>(); }

class MemoryRule : public testing::Test, protected Watched {
 protected:
  std::vector<uint64_t> repeat(size_t times, uint64_t bytes, StackId stack, uint64_t launches_between = 1,
                               Kind kind = Kind::plain) {
    std::vector<uint64_t> buffers(times);
    for (uint64_t& buffer : buffers) {
      buffer = is_memory(kind) ? allocate(bytes, stack, kind) : create(kind, stack);
      run_kernels(launches_between);
    }
    return buffers;
  }

  // 128 MiB that keeps 1 GiB from the device.
  void fragment() {
    const std::vector<uint64_t> tiles = repeat(4096, 256 * KiB, at(1), 0);
    for (size_t i = 0; i < tiles.size(); ++i) {
      if (i % 8 != 0) free(tiles[i]);
    }
  }

  rules::DeviceUse use_with(uint64_t others, uint64_t total = 8 * GiB) const {
    const uint64_t own = memory.resident_bytes(0) + 100 * MiB;
    return {0, total, total - own - others, false, own, others, others > 0 ? 1U : 0U, false, memory.breakdown(0)};
  }

  Finding fail(uint64_t request, const rules::DeviceUse& use, Kind kind = Kind::plain) {
    return rules::out_of_memory({"cudaMalloc", out_of_memory, "", at(99)}, kind, request, use, stacks);
  }

  std::string verdict(uint64_t request, const rules::DeviceUse& use) { return fail(request, use).details["verdict"]; }

  Finding fragmentation(rules::When when) {
    return rules::fragmentation(when, context.record->now, memory.block_layout(context), at(99),
                                [this](StackId stack) { return stacks.origin(stack); });
  }
};

// ---- out-of-memory and capacity ----

using OutOfMemory = MemoryRule;

TEST_F(OutOfMemory, AccountsForTheWholeDevice) {
  allocate(3 * GiB, at(1));
  allocate(GiB + MiB, at(2, cufft));
  rules::DeviceUse use = use_with(GiB);
  use.free_bytes -= 50 * MiB;
  const Finding found = fail(5 * GiB, use);
  EXPECT_EQ(found.message, "cudaMalloc could not get 5 GiB, with 2.85 GiB free: too large for this card");
  EXPECT_THAT(
      found.notes,
      ElementsAre("the device's 8 GiB:", HasSubstr("4 GiB  live in this process: the program 3 GiB, cuFFT 1 GiB"),
                  HasSubstr("1 MiB  fragmentation: rounding 1 MiB"), HasSubstr("100 MiB  this process's contexts"),
                  HasSubstr("1 GiB  1 other process"),
                  HasSubstr("50 MiB  the driver's own, and processes that NVML does not list"),
                  HasSubstr("2.85 GiB  free"), testing::StartsWith("verdict: too large")));
  EXPECT_EQ(related(found, "cuFFT holds 1 GiB in 1 allocation made"), at(2, cufft));
}

TEST_F(OutOfMemory, PartsAddUpEvenWhenTheSourcesDisagree) {
  allocate(3 * GiB + 1, at(1));
  rules::DeviceUse use = use_with(GiB);
  use.others_bytes = 7 * GiB;
  const Finding found = fail(5 * GiB, use);
  uint64_t sum = 0;
  for (const char* part : {"live_bytes", "fragmentation_bytes", "overhead_bytes", "other_processes_bytes",
                           "unaccounted_bytes", "free_bytes"}) {
    sum += detail(found, part);
  }
  EXPECT_EQ(sum, 8 * GiB);
}

TEST_F(OutOfMemory, BlamesAnotherProcessOnlyIfItsMemoryWouldHaveBeenEnough) {
  allocate(2 * GiB, at(1));
  EXPECT_EQ(verdict(3 * GiB, use_with(5 * GiB)), "another process");
  EXPECT_EQ(verdict(7 * GiB, use_with(5 * GiB)), "too large for this card");
  EXPECT_EQ(verdict(32 * GiB, use_with(5 * GiB)), "too large for this card");
  rules::DeviceUse without_nvml = use_with(5 * GiB);
  without_nvml.own_bytes = without_nvml.others_bytes = std::nullopt;
  EXPECT_THAT(fail(2 * GiB, without_nvml).notes.back(), HasSubstr("another process; probably"));
}

TEST_F(OutOfMemory, BlamesFragmentationOnlyIfTheWasteWouldHaveBeenEnough) {
  fragment();
  EXPECT_EQ(verdict(250 * MiB, use_with(0, 1300 * MiB)), "fragmentation");
  EXPECT_EQ(verdict(1200 * MiB, use_with(0, 1300 * MiB)), "too large for this card");
}

TEST_F(OutOfMemory, DoesNotBlameIdleMemoryThatLiesBeyondTheLimit) {
  rules::DeviceUse use{.total_bytes = GiB};
  use.breakdown.usage = {.live_bytes = 784 * MiB, .idle_pool_bytes = 500 * MiB};
  EXPECT_FALSE(rules::waste_explains(use, 256 * MiB));
  EXPECT_TRUE(rules::waste_explains(use, 200 * MiB));
}

TEST_F(OutOfMemory, BlamesALeakOnlyWhileItIsRising) {
  repeat(80, 100 * MiB, at(1));
  EXPECT_EQ(verdict(100 * MiB, use_with(0)), "leak");
  run_kernels(1000);
  EXPECT_EQ(verdict(100 * MiB, use_with(0)), "too large for this card");
}

TEST_F(OutOfMemory, DoesNotCallAModelThatIsBeingLoadedALeak) {
  repeat(80, 100 * MiB, at(1), 0);
  EXPECT_EQ(verdict(100 * MiB, use_with(0)), "too large for this card");
}

TEST_F(OutOfMemory, AddsUpALeakFromSeveralLines) {
  for (int i = 0; i < 16; ++i) {
    allocate(250 * MiB, at(1));
    repeat(1, 250 * MiB, at(2));
  }
  EXPECT_EQ(fail(250 * MiB, use_with(0)).notes.back(),
            "verdict: leak; 2 call sites are still rising, with 7.81 GiB in 32 allocations");
}

TEST_F(OutOfMemory, DoesNotBlameTheLineWhereAFrameworksPoolGrew) {
  repeat(80, 100 * MiB, at(1, pytorch));
  EXPECT_THAT(fail(100 * MiB, use_with(0)).hint, HasSubstr("perhaps on another line"));
}

TEST_F(OutOfMemory, LeavesManagedMemoryOutOfTheVerdict) {
  fragment();
  allocate(40 * GiB, at(2), Kind::managed);
  EXPECT_EQ(verdict(250 * MiB, use_with(0, 1300 * MiB)), "fragmentation");
}

TEST_F(OutOfMemory, GivesAFrameworksOwnRemedy) {
  allocate(7 * GiB, at(1, pytorch));
  const Finding found = fail(2 * GiB, use_with(0));
  EXPECT_THAT(found.hint, AllOf(HasSubstr("PyTorch's pool holds 7 GiB"), HasSubstr("empty_cache")));
  EXPECT_THAT(found.notes, Contains(HasSubstr("cannot see inside this framework's pool")));
}

TEST_F(OutOfMemory, AdvisesExpandableSegmentsOnlyIfTheyAreOff) {
  const uint64_t pool = allocate(7 * GiB, at(1, pytorch));
  EXPECT_THAT(fail(2 * GiB, use_with(0)).hint, HasSubstr("expandable_segments"));
  free(pool);
  allocate(7 * GiB, at(1, pytorch), Kind::virtual_memory);
  EXPECT_THAT(fail(2 * GiB, use_with(0)).hint, AllOf(HasSubstr("empty_cache"), Not(HasSubstr("expandable_segments"))));
}

TEST_F(OutOfMemory, AdvisesFreeingOnlyIfThatCouldHelp) {
  allocate(488 * KiB, at(1));
  EXPECT_EQ(fail(8 * GiB - MiB, use_with(0)).hint, "work in smaller pieces, or use a larger card");
  allocate(GiB, at(2));
  EXPECT_THAT(fail(7 * GiB, use_with(0)).hint, HasSubstr("free what is no longer needed"));
}

TEST_F(OutOfMemory, OnAnIntegratedGpuPointsToTheHostsProcesses) {
  rules::DeviceUse use = use_with(5 * GiB);
  use.own_bytes = use.others_bytes = std::nullopt;
  use.is_integrated = true;
  EXPECT_THAT(fail(4 * GiB, use).hint, HasSubstr("run top"));
}

TEST_F(OutOfMemory, CallsAFewPlansALeakOnlyIfKernelsRanBetweenThem) {
  const std::vector<uint64_t> made_at_the_start = repeat(3, 2 * GiB, at(1, cufft), 0);
  EXPECT_EQ(verdict(3 * GiB, use_with(0)), "too large for this card");
  for (const uint64_t plan : made_at_the_start) free(plan);
  repeat(3, 2 * GiB, at(2, cufft));
  EXPECT_EQ(verdict(3 * GiB, use_with(0)), "leak");
  EXPECT_THAT(fail(3 * GiB, use_with(0)).hint, HasSubstr("cufftDestroy"));
}

TEST_F(OutOfMemory, KeepsItsRetriesThroughARevision) {
  const Finding failure = fail(9 * GiB, use_with(0));
  const FindingLog::Handle handle = findings.report(failure);
  findings.note_retry(handle, at(99), 1);
  findings.revise(findings.report(failure), failure);
  EXPECT_THAT(labels_of(judge()), ElementsAre("error out-of-memory"));
  findings.note_retry(handle, at(99), 1);
  EXPECT_THAT(labels_of(judge()), ElementsAre("note out-of-memory"));
}

TEST_F(OutOfMemory, TellsHostMemoryAndWrappedCountsApart) {
  EXPECT_THAT(fail(GiB, use_with(0), Kind::pinned).message, HasSubstr("could not pin 1 GiB of host memory"));
  EXPECT_THAT(fail(uint64_t{UINT32_MAX} * 4, use_with(0)).notes, Contains(HasSubstr("-1 as a signed 32-bit")));
  EXPECT_THAT(fail(16 * GiB, use_with(0)).notes, Not(Contains(HasSubstr("signed"))));
}

TEST_F(OutOfMemory, IsANoteOnlyIfTheSameCallSiteThenSucceeded) {
  Finding failure = fail(9 * GiB, use_with(0));
  findings.note_retry(findings.report(failure), at(99), 1);
  failure.stack = at(98);
  findings.note_retry(findings.report(failure), at(1), 1);
  const std::vector<Finding> found = judge();
  ASSERT_THAT(labels_of(found), ElementsAre("note out-of-memory", "error out-of-memory"));
  EXPECT_THAT(found[0].notes.back(), HasSubstr("recovered"));
  EXPECT_TRUE(found[1].related.empty());
}

TEST_F(MemoryRule, CapacityCountsOtherProcessesAndTheLimit) {
  for (int i = 0; i < 3; ++i) allocate(288'000'000, at(1));
  const rules::DeviceUse limited{0, 900 * MiB, 72 * MiB, true, {}, {}, 0, false, memory.breakdown(0)};
  const Finding found = rules::capacity(limited, 288'000'000, at(1), stacks);
  EXPECT_EQ(found.message, "device 0 is 92.0% full: 828 MiB of 900 MiB in use, and 72 MiB left");
  EXPECT_EQ(found.notes.at(0), "--memory-limit's 900 MiB:");
  EXPECT_THAT(rules::capacity(use_with(7 * GiB), MiB, at(1), stacks).hint, HasSubstr("other processes hold most"));
}

// ---- fragmentation ----

using Fragmentation = MemoryRule;

TEST_F(Fragmentation, NamesTheSurvivorsAndWhatWouldComeBack) {
  allocate(3 * MiB, at(2));
  fragment();
  const Finding found = fragmentation(rules::When::failure);
  EXPECT_EQ(found.message, "131 MiB of live data took 1 GiB from the device when an allocation failed: 87% was wasted");
  EXPECT_EQ(found.stack, at(1));
  EXPECT_THAT(found.stack_label, HasSubstr("128 MiB in 512 allocations pins 512 blocks, and 896 MiB more"));
  EXPECT_EQ(found.related.at(0).stack, at(2));
  EXPECT_THAT(found.hint, HasSubstr("goes back only when it is empty"));
}

TEST_F(Fragmentation, FromRoundingHasItsOwnHint) {
  repeat(400, MiB + 1, at(1));
  EXPECT_THAT(fragmentation(rules::When::peak).hint, HasSubstr("round up to 2 MiB"));
}

TEST_F(Fragmentation, InAnIdlePoolIsANoteUntilSomethingFails) {
  memory.add(context, {Kind::pooled, first_address, MiB, at(1), 5, GiB});
  EXPECT_EQ(fragmentation(rules::When::peak).severity, Severity::note);
  EXPECT_EQ(fragmentation(rules::When::failure).severity, Severity::warning);
  EXPECT_THAT(fragmentation(rules::When::failure).hint, HasSubstr("cudaMemPoolTrimTo"));
  free(first_address);
  EXPECT_THAT(labels_of(judge_at_exit()), IsEmpty());
}

TEST_F(Fragmentation, StaysQuietBelowEitherThreshold) {
  EXPECT_TRUE(rules::is_wasteful({768 * MiB, 256 * MiB}));
  EXPECT_FALSE(rules::is_wasteful({KiB, 255 * MiB}));
  EXPECT_FALSE(rules::is_wasteful({10 * GiB, GiB, 2 * GiB}));
}

TEST_F(Fragmentation, AtExitIsToldUnlessItAlreadyWas) {
  fragment();
  // Into the first block, from a slot of the journal that is far from its neighbour's.
  memory.add(context, {Kind::plain, first_address + MiB, KiB, at(1), first_address / block_bytes, block_bytes});
  run_kernels(1);
  EXPECT_THAT(labels_of(judge()), IsEmpty());
  ASSERT_THAT(labels_of(judge_at_exit()), ElementsAre("warning leak", "warning fragmentation"));
  EXPECT_THAT(judge()[1].message, HasSubstr("at exit"));
  EXPECT_THAT(judge()[1].stack_label, HasSubstr("513 allocations pins 512 blocks"));
  Finding earlier = fragmentation(rules::When::peak);
  earlier.context = context.id;
  findings.report(earlier);
  EXPECT_THAT(labels_of(judge()), ElementsAre("warning fragmentation", "warning leak"));
}

// ---- growth ----

class Growth : public MemoryRule {
 protected:
  bool grows() const {
    const std::vector<Finding> found = judge();
    return std::any_of(found.begin(), found.end(), [](const Finding& each) { return each.rule == Rule::growth; });
  }
};

TEST_F(Growth, GivesTheRateAndTheRepeatsLeftAndIsNotAlsoALeak) {
  repeat(40, 64 * MiB, at(1));
  ASSERT_THAT(labels_of(judge()), ElementsAre("warning growth"));
  const Finding found = judge()[0];
  EXPECT_EQ(found.message,
            "device memory keeps growing: one call site holds 2.5 GiB in 40 allocations, and adds 64 MiB with each "
            "repeat");
  EXPECT_EQ(found.stack, at(1));
  EXPECT_EQ(detail(found, "repeats_left"), 88);
  EXPECT_THAT(labels_of(judge_at_exit()), ElementsAre("warning growth"));
}

TEST_F(Growth, NeedsBoth64MiBAnd20Allocations) {
  repeat(63, MiB, at(1));
  EXPECT_FALSE(grows());
  repeat(1, MiB, at(1));
  EXPECT_TRUE(grows());
  repeat(19, 100 * MiB, at(2), 10);
  EXPECT_FALSE(grows());
  repeat(1, 100 * MiB, at(2));
  EXPECT_TRUE(grows());
}

TEST_F(Growth, GroupsALibrarysAllocationsUnderTheUsersCall) {
  for (int plan = 0; plan < 12; ++plan) {
    allocate(2 * MiB, at(1, cufft, 1));
    repeat(1, 6 * MiB, at(1, cufft, 2), 5);
  }
  ASSERT_THAT(labels_of(judge()), ElementsAre("warning growth"));
  EXPECT_THAT(judge()[0].message, AllOf(HasSubstr("through cuFFT"), HasSubstr("adds 8 MiB with each repeat")));
}

TEST_F(Growth, OfPinnedMemoryDoesNotFillTheDevice) {
  repeat(24, 4 * MiB, at(1), 1, Kind::pinned);
  EXPECT_THAT(judge().at(0).message, HasSubstr("pinned host memory keeps growing"));
  EXPECT_FALSE(judge().at(0).details.contains("repeats_left"));
}

TEST_F(Growth, IsFoundAmongBuffersThatAreFreed) {
  for (int step = 0; step < 3000; ++step) {
    const uint64_t buffer = repeat(1, 4 * MiB, at(1))[0];
    if (step % 100 != 0) free(buffer);
  }
  EXPECT_TRUE(grows());
}

TEST_F(Growth, IsFoundInBursts) {
  for (int epoch = 0; epoch < 8; ++epoch) {
    repeat(30, 2 * MiB, at(1), 0);
    run_kernels(5000);
  }
  EXPECT_TRUE(grows());
}

TEST_F(Growth, IsFoundAtAnUnevenPaceAndAfterAPause) {
  std::mt19937 random(1);
  for (int step = 1; step <= 200; ++step) {
    repeat(1, 4 * MiB, at(1), step == 10 ? 100000 : random() % 100);
    if (step >= 20) {
      ASSERT_TRUE(grows()) << step;
    }
  }
}

TEST_F(Growth, IsWithdrawnByFreeing) {
  const std::vector<uint64_t> buffers = repeat(100, 4 * MiB, at(1));
  for (size_t i = 0; i < 30; ++i) free(buffers[i]);
  EXPECT_FALSE(grows());
}

TEST_F(Growth, IsWithdrawnByAPlateauAndThenIsALeak) {
  repeat(100, 4 * MiB, at(1));
  run_kernels(10);
  EXPECT_TRUE(grows());
  run_kernels(100);
  EXPECT_FALSE(grows());
  EXPECT_THAT(labels_of(judge_at_exit()), ElementsAre("warning leak"));
}

TEST_F(Growth, IsWithdrawnWhenAHostSitsIdle) {
  repeat(100, 4 * MiB, at(1));
  Snapshot idle = snapshot();
  idle.duration_ns += 3'600'000'000'000;
  EXPECT_TRUE(state_findings(idle, [](StackId) { return Origin{}; }).empty());
}

TEST_F(Growth, IsNotAModelBuiltOnce) {
  repeat(200, 4 * MiB, at(1), 0);
  run_kernels(1);
  EXPECT_FALSE(grows());
  run_kernels(100000);
  repeat(1, 4 * MiB, at(1), 1000);
  EXPECT_FALSE(grows()) << "one late layer";
}

TEST_F(Growth, IsNotABoundedCacheThoughItsSizeWanders) {
  for (uint32_t seed = 1; seed <= 20; ++seed) {
    std::mt19937 random(seed);
    std::deque<uint64_t> cache;
    for (int step = 0; step < 4000; ++step) {
      cache.push_back(repeat(1, (1 + random() % 8) * 2 * MiB, at(seed))[0]);
      if (cache.size() <= 40) continue;
      free(cache.front());
      cache.pop_front();
    }
    EXPECT_FALSE(grows()) << "seed " << seed;
    for (const uint64_t buffer : cache) free(buffer);
  }
}

TEST_F(Growth, IsNotAPoolWarmingUp) {
  repeat(50, 20 * MiB, at(1, pytorch), 0);
  EXPECT_FALSE(grows()) << "weights being loaded";
  repeat(50, 20 * MiB, at(2, pytorch), 10);
  run_kernels(1000);
  EXPECT_FALSE(grows()) << "the first steps of training";
  for (const uint64_t quiet : {2000, 5000, 20000, 30000}) repeat(1, 20 * MiB, at(2, pytorch), quiet);
  EXPECT_FALSE(grows()) << "now and then a larger batch";
  repeat(50, 20 * MiB, at(3, pytorch), 500);
  EXPECT_THAT(judge().at(0).hint, HasSubstr("what keeps each repeat's arrays"));
}

TEST_F(Growth, CountsHandlesThatPileUp) {
  const std::pair<Kind, size_t> piles[] = {
      {Kind::stream, 100}, {Kind::event, 1000}, {Kind::graph, 100}, {Kind::module, 100}, {Kind::context, 8}};
  for (const auto& [kind, least] : piles) {
    std::vector<uint64_t> handles = repeat(least - 1, 0, at(1), 1, kind);
    EXPECT_FALSE(grows()) << name_of(kind);
    handles.push_back(create(kind, at(1)));
    EXPECT_EQ(judge().at(0).message, text("{}s keep piling up: one call site holds {}", name_of(kind), least));
    for (const uint64_t handle : handles) memory.release_handle(handle);
  }
}

TEST_F(Growth, IsNotAFrameworksStockOfHandles) {
  repeat(500, 0, at(1, pytorch), 1, Kind::module);
  EXPECT_FALSE(grows());
  repeat(128, 0, at(2, pytorch), 0, Kind::stream);
  EXPECT_FALSE(grows());
}

// ---- leak ----

using Leak = MemoryRule;

TEST_F(Leak, NamesTheLibraryAndOnlyAfterAnExit) {
  allocate(64 * MiB, at(1, "libcublas.so.13", 1));
  allocate(2 * MiB, at(1, "libcublas.so.13", 2));
  free(allocate(GiB, at(2)));
  create(Kind::stream, at(3));
  EXPECT_THAT(labels_of(judge()), IsEmpty());
  const std::vector<Finding> found = judge_at_exit();
  ASSERT_THAT(labels_of(found), ElementsAre("warning leak"));
  EXPECT_EQ(found[0].message, "66 MiB of device memory in 2 allocations made by cuBLAS was never freed");
  EXPECT_EQ(found[0].hint, "call cublasDestroy on each handle");
  EXPECT_EQ(detail(found[0], "bytes"), 66 * MiB);
}

TEST_F(Leak, IsOneNoteForAllThatAFrameworkKeeps) {
  const auto in = [&](const char* module) { return Frame{.module = stacks.add(Module{module})}; };
  allocate(2 * MiB, at(1, pytorch));
  allocate(GiB, at(2, pytorch));
  allocate(4, at(3, pytorch), Kind::pinned);
  allocate(64 * MiB, stacks.add(Stack{in("libcublas.so.13"), in(pytorch)}));
  allocate(MiB, at(4, "librmm.so"));
  allocate(MiB, at(5));
  const std::vector<Finding> found = judge_at_exit();
  ASSERT_THAT(labels_of(found), ElementsAre("warning leak", "note leak", "note leak"));
  EXPECT_EQ(found[1].message, "PyTorch kept 1.06 GiB in 4 allocations until exit, as it does by design");
  EXPECT_EQ(found[1].stack, at(2, pytorch));
  EXPECT_THAT(found[1].notes, ElementsAre("64 MiB of device memory by cuBLAS, 1 GiB of device memory by PyTorch, "
                                          "4 B of pinned host memory by PyTorch"));
  memory.set_state(context, ContextState::faulted);
  EXPECT_THAT(labels_of(judge()), IsEmpty());
}

TEST_F(Leak, IsANoteIfAResetGaveItBackWhichPoolMemoryEscapes) {
  allocate(MiB, at(1));
  allocate(MiB, at(2), Kind::pooled);
  memory.close(context, 0, at(3));
  EXPECT_THAT(labels_of(judge_at_exit()), ElementsAre("note leak", "warning leak"));
}

TEST_F(Leak, IsANoteIfTheProgramGaveUpAfterAnError) {
  allocate(MiB, at(1));
  EXPECT_THAT(labels_of(judge_at_exit(1)), ElementsAre("warning leak"));
  findings.report(make_finding(Rule::launch_grid, "never ran"));
  EXPECT_THAT(labels_of(judge_at_exit(1)), ElementsAre("error launch-grid", "note leak"));
  EXPECT_THAT(labels_of(judge_at_exit(0)), ElementsAre("error launch-grid", "warning leak"));
}

TEST_F(Leak, IsNotReportedFromADeadContextOrACutJournal) {
  allocate(MiB, at(1));
  journal.finish(0);
  const std::string bytes = journal.bytes();
  EXPECT_TRUE(
      state_findings(parse_journal(bytes.substr(0, bytes.size() - 1)), [](StackId) { return Origin{}; }).empty());
  memory.set_state(context, ContextState::faulted);
  memory.close(context, 0, at(2));
  EXPECT_THAT(labels_of(judge()), IsEmpty());
}

}  // namespace
}  // namespace cudawatch::test
