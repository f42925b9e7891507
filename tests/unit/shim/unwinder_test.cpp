#include "shim/stacks/unwinder.h"

#include <alloca.h>
#include <gtest/gtest.h>

#include <map>
#include <set>

namespace cudawatch::test {
namespace {

[[gnu::noinline]] uint64_t key_here(Unwinder& unwinder, uintptr_t limit = 0, uint64_t epoch = 0) {
  return unwinder.key(epoch, reinterpret_cast<uintptr_t>(__builtin_frame_address(0)), limit);
}

// Each of the lowest `depth` bits of `path` chooses one of two call sites, the lowest bit outermost.
template <size_t frame_bytes>
[[gnu::noinline]] uint64_t key_along(Unwinder& unwinder, uint64_t path, int depth) {
  [[maybe_unused]] volatile char room[frame_bytes];
  if (depth == 0) return key_here(unwinder);
  if (path % 2 == 0) return key_along<frame_bytes>(unwinder, path / 2, depth - 1);
  return key_along<frame_bytes>(unwinder, path / 2, depth - 1);
}

struct UnwinderTest : testing::Test {
  // Takes the key of each stack three times from one place. Returns how many were unwound after the first time.
  template <class KeyOf>
  uint64_t unwinds_of_known_stacks(uint64_t stacks, KeyOf key_of) {
    std::map<uint64_t, uint64_t> stack_by_key;
    uint64_t first_unwinds = 0;
    for (uint64_t turn = 0; turn < 3 * stacks; ++turn) {
      if (turn == stacks) first_unwinds = unwinder.unwinds();
      EXPECT_EQ(stack_by_key.emplace(key_of(turn % stacks), turn % stacks).first->second, turn % stacks);
    }
    EXPECT_EQ(stack_by_key.size(), stacks);
    return unwinder.unwinds() - first_unwinds;
  }

  Unwinder unwinder;
};

TEST_F(UnwinderTest, TellsApartStacksThatDifferInAnyOneFrame) {
  const auto key_of = [&](uint64_t frame) { return key_along<400>(unwinder, uint64_t{1} << frame, 64); };
  EXPECT_EQ(unwinds_of_known_stacks(64, key_of), 0U);
}

TEST_F(UnwinderTest, RecognisesANewStackThatIsMadeOfKnownPieces) {
  EXPECT_EQ(unwinds_of_known_stacks(1024, [&](uint64_t path) { return key_along<2000>(unwinder, path, 10); }), 0U);
  EXPECT_LT(unwinder.unwinds(), 100U);
}

TEST_F(UnwinderTest, RecognisesStacksThatAreCutShort) {
  const auto key_of = [&](uint64_t extra) { return key_along<1>(unwinder, 1, 140 + static_cast<int>(extra)); };
  EXPECT_EQ(unwinds_of_known_stacks(15, key_of), 0U);
  const auto key_of_deep = [&](uint64_t) { return key_along<1>(unwinder, 0, 1000); };
  EXPECT_EQ(unwinds_of_known_stacks(1, key_of_deep), 0U);
}

// Whatever its caller took, it makes its call at `floor`, as a frame does that aligns the stack.
[[gnu::noinline]] uint64_t key_from_floor(Unwinder& unwinder, uintptr_t floor) {
  const size_t bytes = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - floor;
  std::fill_n(static_cast<volatile char*>(alloca(bytes)), bytes, 0);
  return key_here(unwinder);
}

TEST_F(UnwinderTest, RecognisesEachCallerOfAFrameWhoseSizeVaries) {
  const uintptr_t floor = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - 8192;
  const auto key_of = [&](uint64_t caller) {
    *static_cast<volatile char*>(alloca(64 + 64 * caller)) = 0;
    if (caller == 0) return key_from_floor(unwinder, floor);
    return key_from_floor(unwinder, floor);
  };
  EXPECT_EQ(unwinds_of_known_stacks(2, key_of), 0U);
}

// Stands for an interpreter, which has a variable at the limit and calls on from one of two places.
[[gnu::noinline]] uint64_t key_below_limit(Unwinder& unwinder, bool second_place) {
  volatile char anchor = 0;
  const auto limit = reinterpret_cast<uintptr_t>(&anchor);
  if (second_place) return key_here(unwinder, limit);
  return key_here(unwinder, limit);
}

[[gnu::noinline]] uint64_t key_below_limit_at(Unwinder& unwinder, int depth, bool second_place) {
  return depth == 0 ? key_below_limit(unwinder, second_place) : key_below_limit_at(unwinder, depth - 1, second_place);
}

TEST_F(UnwinderTest, WithALimitKnowsTheFramesBelowItWhoeverCallsThem) {
  const uint64_t first = key_below_limit_at(unwinder, 0, false), second = key_below_limit_at(unwinder, 0, true);
  EXPECT_NE(first, second);
  for (int depth = 1; depth < 300; ++depth) {
    EXPECT_EQ(key_below_limit_at(unwinder, depth, false), first);
    EXPECT_EQ(key_below_limit_at(unwinder, depth, true), second);
  }
  EXPECT_EQ(unwinder.unwinds(), 2U);
}

TEST_F(UnwinderTest, ALimitOnAnotherStackIsNone) {
  std::set<uint64_t> keys;
  for (const uintptr_t limit : {0, 4096}) keys.insert(key_here(unwinder, limit));
  EXPECT_EQ(keys.size(), 1U);
}

TEST_F(UnwinderTest, ForgetsEverythingWhenCodeIsUnloaded) {
  std::set<uint64_t> keys;
  for (const uint64_t epoch : {0, 0, 1}) keys.insert(key_here(unwinder, 0, epoch));
  EXPECT_EQ(keys.size(), 2U);
  EXPECT_EQ(unwinder.unwinds(), 2U);
}

}  // namespace
}  // namespace cudawatch::test
