// The options that act on the GPU.
#include <cmath>

#include "core/rules/rerun.h"
#include "shim/checks/guard/api_emulation.h"
#include "shim/checks/memory_limit.h"
#include "shim/checks/nan/nan_check.h"
#include "shim/checks/poison.h"
#include "tests/sim/simulator.h"
#include "tests/unit/shim/fixture.h"

namespace cudawatch::test {
namespace {

// Has the next kernel store `value`.
void store_next(CUdeviceptr address, float value) {
  simulate_next_access(reinterpret_cast<void*>(address), &value, sizeof value);
}

struct MemoryLimitTest : PartTest<MemoryLimit, Place::beside_driver> {
  MemoryLimitTest() { start(8 * MiB, Guard::off, model.memory, tracker.pools); }
};

TEST_F(MemoryLimitTest, RefusesWhatWouldPassTheLimitUntilThereIsRoom) {
  const CUdeviceptr first = allocate(6 * MiB);
  CUdeviceptr pointer = 0;
  const Outcome outcome = send(event::Allocate{Kind::plain, &pointer, 2 * MiB + 1});
  EXPECT_EQ(outcome.result, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_FALSE(outcome.reached_driver);
  free(first);
  EXPECT_NE(allocate(8 * MiB), 0U);
}

TEST_F(MemoryLimitTest, UndoesASmallRequestThatTookANewBlock) {
  allocate(8 * MiB);
  CUdeviceptr pointer = 7, given = 0;
  const Outcome outcome = send(event::Allocate{Kind::plain, &pointer, 64}, [&] {
    const CUresult result = cuMemAlloc_v2(&given, 64);
    pointer = given;
    return result;
  });
  EXPECT_EQ(outcome.result, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(pointer, 7U);
  EXPECT_EQ(cuMemFree_v2(given), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(MemoryLimitTest, ShowsTheProgramASmallerCard) {
  allocate(6 * MiB);
  size_t free_bytes = GiB, total_bytes = GiB;
  send(event::QueryMemory{&free_bytes, &total_bytes});
  EXPECT_EQ(free_bytes, 2 * MiB);
  EXPECT_EQ(total_bytes, 8 * MiB);
}

struct PoisonTest : PartTest<Poison, Place::judge> {
  PoisonTest() { start(model); }
};

TEST_F(PoisonTest, FillsABufferToItsOddLastByte) {
  std::array<uint8_t, 5> bytes{};
  ASSERT_EQ(cuMemcpyDtoH_v2(bytes.data(), allocate(bytes.size()), bytes.size()), CUDA_SUCCESS);
  constexpr uint8_t low = poison_pattern & 0xff, high = poison_pattern >> 8;
  EXPECT_THAT(bytes, ElementsAre(low, high, low, high, low));
}

TEST_F(PoisonTest, TurnsItselfOffWhenAFillFails) {
  static int fills;
  fills = 0;
  replace(driver.cuMemsetD16Async, [](CUdeviceptr, unsigned short, size_t, CUstream) {
    ++fills;
    return CUDA_ERROR_NOT_SUPPORTED;
  });
  EXPECT_NE(allocate(64), 0U);
  EXPECT_NE(allocate(64), 0U);
  EXPECT_EQ(fills, 1);
  EXPECT_THAT(labels(), ElementsAre("note coverage"));
}

// The fixture has a place of its own for the guards, which other parts need too.
struct GuardsTest : PartTest<NoPart, Place::beside_driver> {
  void begin(uint64_t alignment) {
    options.guard_align = alignment;
    turn_on_guards();
    start();
  }
};

TEST_F(GuardsTest, EndsABufferAtAPageWithoutAskingTheDriverForIt) {
  begin(1);
  CUdeviceptr buffer = 0;
  EXPECT_FALSE(send(event::Allocate{Kind::plain, &buffer, 100}).reached_driver);
  EXPECT_EQ((buffer + 100) % (2 * MiB), 0U);
  EXPECT_TRUE(model.memory.live_at(buffer));
  EXPECT_EQ(guards->own_bytes(0), 2 * MiB - 100);
}

TEST_F(GuardsTest, FreesOnceAndKeepsTheAddressesFromReuse) {
  begin(1);
  const CUdeviceptr buffer = allocate(100);
  EXPECT_EQ(free(buffer + 1).result, CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(free(buffer).result, CUDA_SUCCESS);
  EXPECT_EQ(free(buffer).result, CUDA_ERROR_INVALID_VALUE);
  EXPECT_TRUE(guards->owns(buffer));
  EXPECT_NE(allocate(100), buffer);
}

TEST_F(GuardsTest, BlamesTheKernelThatWritesIntoTheSlack) {
  begin(256);
  const CUdeviceptr buffer = allocate(100);
  store_next(buffer + 96, 1);
  run_on(buffer);
  synchronize();
  EXPECT_THAT(labels(), IsEmpty());
  store_next(buffer + 100, 1);
  run_on(buffer);
  synchronize();
  ASSERT_THAT(labels(), ElementsAre("error kernel-fault"));
  EXPECT_EQ(findings()[0].kernel, "scale");
}

TEST_F(GuardsTest, LeavesARequestToTheDriverWhenMemoryIsShort) {
  begin(1);
  leave_free(4 * MiB);
  EXPECT_FALSE(guards->owns(allocate(100)));
  EXPECT_THAT(labels(), ElementsAre("note coverage"));
}

struct ApiEmulationTest : PartTest<ApiEmulation, Place::beside_driver> {
  ApiEmulationTest() {
    turn_on_guards();
    start(*guards, model.memory);
  }
};

TEST_F(ApiEmulationTest, GivesTheBuffersRangeRatherThanItsPages) {
  const CUdeviceptr buffer = allocate(100);
  CUdeviceptr first = 0;
  size_t bytes = 0;
  send(event::GetAddressRange{buffer + 50, &first, &bytes});
  EXPECT_EQ(first, buffer);
  EXPECT_EQ(bytes, 100U);

  const CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_RANGE_SIZE;
  void* answer = &(bytes = 0);
  send(event::GetPointerAttributes{buffer, 1, &attribute, &answer});
  EXPECT_EQ(bytes, 100U);
}

TEST_F(ApiEmulationTest, SetsAnAttributeInTheDriversPlaceOnlyForAGuardedBuffer) {
  EXPECT_FALSE(send(event::SetPointerAttribute{allocate(100), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS}).reached_driver);
  EXPECT_TRUE(send(event::SetPointerAttribute{4096, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS}).reached_driver);
}

TEST_F(ApiEmulationTest, ExplainsATextureThatWasRefusedForItsAlignment) {
  EXPECT_FALSE(send(event::CreateTexture{allocate(512)}, CUDA_ERROR_INVALID_VALUE).is_explained);
  EXPECT_TRUE(send(event::CreateTexture{allocate(256)}, CUDA_ERROR_INVALID_VALUE).is_explained);
  EXPECT_THAT(labels(), ElementsAre("note coverage"));
}

struct NanCheckTest : PartTest<NanCheck, Place::beside_driver> {
  NanCheckTest() {
    start(probing.emplace(tracker, rules::Rerun{options}));
    buffer = allocate(64);
    cuMemsetD8_v2(buffer, 0, 64);
  }

  void run_storing(float value) {
    store_next(buffer + 8, value);
    run_on(buffer);
    synchronize();
  }

  CUdeviceptr buffer = 0;
};

TEST_F(NanCheckTest, BlamesTheKernelThatMakesANanAndThenStops) {
  run_storing(1);
  EXPECT_THAT(labels(), IsEmpty());
  run_storing(NAN);
  ASSERT_THAT(labels(), ElementsAre("error non-finite"));
  EXPECT_EQ(findings()[0].kernel, "scale");
  run_storing(NAN);
  EXPECT_THAT(labels(), ElementsAre("error non-finite", "note coverage"));
}

TEST_F(NanCheckTest, DoesNotBlameAKernelForNansThatWereThere) {
  cuMemsetD8_v2(buffer, 0xff, 4);
  run_storing(1);
  EXPECT_THAT(labels(), IsEmpty());
}

}  // namespace
}  // namespace cudawatch::test
