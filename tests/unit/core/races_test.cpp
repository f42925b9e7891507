#include <gmock/gmock.h>

#include <random>
#include <set>

#include "core/model/race_finder.h"

namespace cudawatch::test {
namespace {

using Access = Use::Access;

constexpr uint64_t canvas = 1 << 20;

struct View {
  uint64_t first = 0;
  std::vector<int64_t> sizes, strides;

  std::set<uint64_t> bytes() const {
    std::set<uint64_t> all{first, first + 1};
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      for (const uint64_t byte : std::exchange(all, {})) {
        for (int64_t i = 0; i < sizes[axis]; ++i) all.insert(byte + 2 * i * strides[axis]);
      }
    }
    return all;
  }
};

TEST(Footprint, OverlapsWhereTheBytesOfTwoViewsDo) {
  std::mt19937 random(17);
  const auto any_view = [&] {
    View view{canvas + 2 * (random() % 40)};
    for (size_t axes = random() % 4; axes > 0; --axes) {
      view.sizes.push_back(static_cast<int64_t>(random() % 5));
      view.strides.push_back(static_cast<int64_t>(random() % 20));
    }
    return view;
  };
  size_t shared = 0;
  for (int round = 0; round < 3000; ++round) {
    const View a = any_view(), b = any_view();
    const std::set<uint64_t> others = b.bytes();
    const bool shares = std::ranges::any_of(a.bytes(), [&](uint64_t byte) { return others.contains(byte); });
    shared += shares ? 1 : 0;
    ASSERT_EQ(overlap(Footprint::of_tensor(a.first, 2, a.sizes, a.strides).value_or(Footprint()),
                      Footprint::of_tensor(b.first, 2, b.sizes, b.strides).value_or(Footprint())),
              shares)
        << "round " << round;
  }
  EXPECT_GT(shared, 100);
}

Use exact(Access access, uint64_t from, uint64_t to) {
  return {.access = access, .bytes = {canvas + from, to - from}, .buffer = {canvas, 4096}};
}

// A kernel that was given the whole buffer, and changed so many of the words in a range.
Use changed(uint64_t from, uint64_t to, uint64_t words) {
  Use use = exact(Access::given, 0, 4096);
  use.has_wide_elements = true;
  use.change = std::make_shared<Change>(Change{Change::State::known, canvas + from, canvas + to, 4 * words, words});
  return use;
}

TEST(Conflicts, NeedAWriteToTheSameBytes) {
  EXPECT_EQ(conflict_of(exact(Access::reads, 0, 64), exact(Access::reads, 0, 64)), Conflict::none);
  EXPECT_EQ(conflict_of(exact(Access::writes, 0, 64), exact(Access::reads, 64, 128)), Conflict::none);
  EXPECT_EQ(conflict_of(exact(Access::writes, 0, 65), exact(Access::reads, 64, 128)), Conflict::certain);
  EXPECT_EQ(conflict_of(changed(0, 1024, 256), exact(Access::reads, 1024, 2048)), Conflict::none);
  EXPECT_EQ(conflict_of(changed(0, 1024, 256), exact(Access::reads, 512, 516)), Conflict::certain);
}

TEST(Conflicts, AreNotClaimedOfChangesThatCouldInterleave) {
  EXPECT_EQ(conflict_of(changed(0, 1020, 128), changed(4, 1024, 128)), Conflict::untold);
  EXPECT_EQ(conflict_of(changed(0, 1020, 200), changed(4, 1024, 200)), Conflict::certain);
}

TEST(Conflicts, OfAKernelThatChangedNothingArePresumedAtMost) {
  Use kernel = changed(0, 0, 0);
  EXPECT_EQ(conflict_of(kernel, changed(0, 0, 0)), Conflict::none);
  EXPECT_EQ(conflict_of(kernel, exact(Access::writes, 0, 64)), Conflict::presumed);
  EXPECT_EQ(conflict_of(kernel, exact(Access::writes, 2048, 4096)), Conflict::untold);
  EXPECT_EQ(conflict_of(kernel, exact(Access::frees, 0, 4096)), Conflict::certain);
  kernel.is_doubtful = true;
  EXPECT_EQ(conflict_of(kernel, exact(Access::frees, 0, 4096)), Conflict::presumed);
}

// Against a naive model, in which each piece of work holds the set of all that it follows.
TEST(RaceFinder, FindsARaceExactlyWhereNothingOrdersTwoUses) {
  std::mt19937 random(5);
  size_t races = 0;
  for (int program = 0; program < 400; ++program) {
    std::array<StreamLog, 4> logs;
    logs[0].kind = StreamKind::legacy;
    logs[2].kind = logs[3].kind = StreamKind::non_blocking;
    RaceFinder finder;
    std::vector<Use> all;
    std::array<std::set<size_t>, 4> follows;
    std::set<size_t> finished;
    const auto enter = [&](size_t stream) {
      finder.enter(logs[stream], 1);
      if (stream < 2) follows[stream].insert(follows[1 - stream].begin(), follows[1 - stream].end());
    };
    for (bool has_race = false; !has_race && all.size() < 30;) {
      const size_t stream = random() % 4, other = random() % 4, action = random() % 6;
      enter(stream);
      if (action < 3) {
        enter(other);
        logs[stream].wait_for(logs[other].end());
        follows[stream].merge(std::set(follows[other]));
      } else if (action == 3) {
        finder.finish(logs[stream].end());
        finished.insert(follows[stream].begin(), follows[stream].end());
      } else {
        const uint64_t from = 64 * (random() % 6);
        Use use = exact(random() % 2 == 0 ? Access::reads : Access::writes, from, from + 64 * (1 + random() % 2));
        use.work = std::make_shared<Work>(Work{.at = logs[stream].take_step()});
        for (size_t i = 0; i < all.size(); ++i) {
          has_race |=
              !follows[stream].contains(i) && !finished.contains(i) && conflict_of(all[i], use) != Conflict::none;
        }
        follows[stream].insert(all.size());
        all.push_back(use);
        finder.add({&use, 1});
        ASSERT_EQ(finder.take_races().size(), has_race ? 1 : 0) << "program " << program;
        races += has_race ? 1 : 0;
      }
    }
  }
  EXPECT_GT(races, 100);
}

}  // namespace
}  // namespace cudawatch::test
