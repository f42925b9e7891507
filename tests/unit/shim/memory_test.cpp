// The checks on how much memory is used, and on the pointers that calls are given.
#include "shim/checks/capacity.h"
#include "shim/checks/copy_bounds.h"
#include "shim/checks/invalid_frees.h"
#include "shim/checks/out_of_memory.h"
#include "tests/unit/shim/fixture.h"

namespace cudawatch::test {
namespace {

template <class Part>
struct GaugedTest : PartTest<Part, Place::judge> {
  DeviceGauge gauge{this->model.memory, this->tracker.registry, this->tracker.pools, nullptr};
};

struct OutOfMemoryTest : GaugedTest<OutOfMemory> {
  OutOfMemoryTest() { start(model, tracker.allocations.last_failure, retries, gauge, fragmentation, nullptr); }

  Outcome refuse(uint64_t bytes) {
    CUdeviceptr pointer = 0;
    return send(event::Allocate{Kind::plain, &pointer, bytes}, CUDA_ERROR_OUT_OF_MEMORY);
  }

  Fragmentation fragmentation{model};
};

TEST_F(OutOfMemoryTest, BecomesANoteWhenTheRetrySucceeds) {
  EXPECT_TRUE(refuse(MiB).is_explained);
  EXPECT_THAT(labels(), ElementsAre("error out-of-memory"));
  EXPECT_NE(tracker.allocations.last_failure.lock()->finding, nullptr);
  allocate(MiB);
  EXPECT_THAT(labels(), ElementsAre("note out-of-memory"));
  EXPECT_EQ(tracker.allocations.last_failure.lock()->finding, nullptr);
}

TEST_F(OutOfMemoryTest, AnotherThreadsSuccessIsNoRecovery) {
  refuse(MiB);
  thread = &other_thread;
  allocate(MiB);
  EXPECT_THAT(labels(), ElementsAre("error out-of-memory"));
}

TEST_F(OutOfMemoryTest, ANegativeSizeIsAnOverflow) {
  refuse(static_cast<uint64_t>(-4096));
  EXPECT_THAT(labels(), ElementsAre("error size-overflow"));
}

struct CapacityTest : GaugedTest<Capacity> {
  CapacityTest() { start(model, gauge, 90); }
};

TEST_F(CapacityTest, WarnsAtTheThreshold) {
  leave_free(10 * GiB + 1);
  allocate(4 * MiB);
  EXPECT_THAT(labels(), IsEmpty());
  leave_free(10 * GiB);
  allocate(4 * MiB);
  allocate(4 * MiB);
  EXPECT_THAT(labels(), ElementsAre("warning capacity"));
}

TEST_F(CapacityTest, IgnoresARequestThatFitsInABlockAlreadyTaken) {
  allocate(64);
  leave_free(0);
  allocate(64);
  EXPECT_THAT(labels(), IsEmpty());
}

struct FragmentationTest : PartTest<Fragmentation, Place::judge> {
  FragmentationTest() { start(model); }

  // Each of these buffers takes a second block for its last byte.
  CUdeviceptr waste(uint64_t bytes) {
    CUdeviceptr last = 0;
    for (uint64_t i = 0; i < bytes / (2 * MiB); ++i) last = allocate(2 * MiB + 1);
    return last;
  }
};

TEST_F(FragmentationTest, WarnsOnceEnoughIsWasted) {
  waste(254 * MiB);
  EXPECT_THAT(labels(), IsEmpty());
  waste(4 * MiB);
  EXPECT_THAT(labels(), ElementsAre("warning fragmentation"));
}

TEST_F(FragmentationTest, BringsThePeakUpToDateBeforeAFree) {
  waste(258 * MiB);
  const std::string first = findings().at(0).message;
  const CUdeviceptr last = waste(64 * MiB);
  EXPECT_EQ(findings().at(0).message, first);
  free(last);
  EXPECT_NE(findings().at(0).message, first);
  EXPECT_THAT(labels(), ElementsAre("warning fragmentation"));
}

struct InvalidFreesTest : PartTest<InvalidFrees, Place::judge> {
  InvalidFreesTest() { start(model.memory); }
};

TEST_F(InvalidFreesTest, ReportsOnlyTheSecondFree) {
  const CUdeviceptr buffer = allocate(64);
  EXPECT_FALSE(free(buffer).is_explained);
  EXPECT_TRUE(free(buffer).is_explained);
  EXPECT_THAT(labels(), ElementsAre("error invalid-free"));
}

TEST_F(InvalidFreesTest, ReportsAPointerIntoABufferWhichStaysLive) {
  const CUdeviceptr buffer = allocate(64);
  send(event::Free{buffer + 8}, CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_THAT(labels(), IsEmpty());
  free(buffer + 8);
  EXPECT_THAT(labels(), ElementsAre("error invalid-free"));
  EXPECT_TRUE(model.memory.live_at(buffer));
}

struct UseAfterFreeTest : PartTest<UseAfterFree, Place::beside_launches> {
  UseAfterFreeTest() { start(model, nullptr); }
};

TEST_F(UseAfterFreeTest, ReportsAnArgumentInAFreedBuffer) {
  const CUdeviceptr live = allocate(4 * MiB), freed = allocate(4 * MiB);
  free(freed);
  run_on(live);
  EXPECT_THAT(labels(), IsEmpty());
  run_on(freed + 8);
  EXPECT_THAT(labels(), ElementsAre("error use-after-free"));
}

TEST_F(UseAfterFreeTest, IgnoresAnAddressThatTheDriverStillKnows) {
  const CUdeviceptr buffer = allocate(4 * MiB);
  send(event::Free{buffer});
  run_on(buffer);
  EXPECT_THAT(labels(), IsEmpty());
}

TEST_F(UseAfterFreeTest, OnlyWarnsOfAFreeInAnotherStream) {
  const CUdeviceptr buffer = allocate(4 * MiB);
  send(event::Free{buffer, Releaser::device_free, create_stream()}, [&] { return cuMemFree_v2(buffer); });
  run_on(buffer);
  EXPECT_THAT(labels(), ElementsAre("warning use-after-free"));
}

struct CopyBoundsTest : PartTest<CopyBounds, Place::beside_launches> {
  void begin() {
    start(model.memory, tracker.allocations.last_failure, freed.emplace(model, guards.get()), guards.get());
  }

  Outcome copy(event::Range to, event::Range from, CUresult result = CUDA_SUCCESS) {
    return send(event::Copy{{}, to, from, CU_STREAM_LEGACY}, result);
  }

  std::optional<UseAfterFree> freed;
};

TEST_F(CopyBoundsTest, ReportsOneByteTooManyEvenIfTheDriverAllowsIt) {
  begin();
  const CUdeviceptr buffer = allocate(100);
  copy({buffer + 10, 90}, {});
  EXPECT_THAT(labels(), IsEmpty());
  copy({buffer + 10, 91}, {});
  EXPECT_THAT(labels(), ElementsAre("error copy-out-of-bounds"));
}

TEST_F(CopyBoundsTest, ReportsAFreedSource) {
  begin();
  const CUdeviceptr buffer = allocate(100);
  free(buffer);
  EXPECT_TRUE(copy({}, {buffer, 100}, CUDA_ERROR_INVALID_VALUE).is_explained);
  EXPECT_THAT(labels(), ElementsAre("error use-after-free"));
}

TEST_F(CopyBoundsTest, RefusesAnOverrunOfAGuardedBufferInTheDriversPlace) {
  turn_on_guards();
  begin();
  const Outcome outcome = copy({allocate(100), 101}, {});
  EXPECT_FALSE(outcome.reached_driver);
  EXPECT_EQ(outcome.result, CUDA_ERROR_INVALID_VALUE);
  EXPECT_THAT(labels(), ElementsAre("error copy-out-of-bounds"));
}

}  // namespace
}  // namespace cudawatch::test
