#include "cli/top/activity.h"

#include <gmock/gmock.h>

#include "tests/unit/reports/test_process.h"

namespace cudawatch::top {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

class ActivityTest : public testing::Test {
 protected:
  ActivityTest() { process.ending = Ending::running; }

  size_t add_line(uint32_t line, uint64_t bytes, Library owner = Library::program) {
    return index_of(process.leak(process.stack({{"step", "train.py", line}}), bytes, 1, owner));
  }

  Activity measure_at(uint64_t seconds) {
    process.duration_ns = seconds * second_ns;
    Symbolizer::Stacks stacks(symbolizer, process);
    return meter.measure(process, stacks);
  }

  TestProcess process;
  Symbolizer symbolizer{{}};
  ActivityMeter meter;
};

TEST_F(ActivityTest, OneReadingGivesSizesAndNoRates) {
  add_line(1, MiB);
  add_line(2, GiB);
  process.context().launches = 1000;
  const Activity activity = measure_at(1);
  EXPECT_THAT(activity.largest,
              ElementsAre(FieldsAre("train.py:2 in step", GiB, 0), FieldsAre("train.py:1 in step", MiB, 0)));
  EXPECT_THAT(activity.growing, IsEmpty());
  EXPECT_EQ(activity.launches_per_second, std::nullopt);
}

TEST_F(ActivityTest, TwoReadingsGiveRates) {
  add_line(1, GiB);
  const size_t slow = add_line(2, 100 * MiB), shrinking = add_line(3, 50 * MiB);
  process.context().launches = 1000;
  measure_at(1);
  process.sites[slow].live_bytes += 2 * MiB;
  process.sites[shrinking].live_bytes -= 10 * MiB;
  add_line(4, 8 * MiB);
  process.context().launches += 500;
  const Activity activity = measure_at(3);
  EXPECT_EQ(activity.launches_per_second, 250);
  EXPECT_THAT(activity.growing, ElementsAre(FieldsAre("train.py:4 in step", 8 * MiB, 4 * MiB),
                                            FieldsAre("train.py:2 in step", 102 * MiB, MiB)));
}

TEST_F(ActivityTest, StacksThroughOneLineAddUp) {
  process.leak(process.stack({{"step", "train.py", 1}, {"main", "train.py", 10}}), MiB);
  process.leak(process.stack({{"step", "train.py", 1}, {"main", "train.py", 20}}), 2 * MiB);
  EXPECT_THAT(measure_at(1).largest, ElementsAre(FieldsAre("train.py:1 in step", 3 * MiB, 0)));
}

TEST_F(ActivityTest, ALineThatEachStepFillsAndEmptiesDoesNotGrow) {
  const size_t activations = add_line(1, MiB), leak = add_line(2, MiB);
  Activity activity;
  uint64_t seconds = 0;
  for (const uint64_t level : {1, 900, 20, 400, 1, 700, 300, 900}) {
    process.sites[activations].live_bytes = level * MiB;
    process.sites[leak].live_bytes = ++seconds * MiB;
    activity = measure_at(seconds);
  }
  EXPECT_THAT(activity.growing, ElementsAre(FieldsAre("train.py:2 in step", 8 * MiB, MiB)));
}

TEST_F(ActivityTest, GrowthIsForgottenOnceItStops) {
  const size_t cache = add_line(1, MiB);
  measure_at(1);
  process.sites[cache].live_bytes = GiB;
  EXPECT_EQ(measure_at(2).growing.size(), 1);
  for (uint64_t seconds = 3; seconds < 40; ++seconds) measure_at(seconds);
  EXPECT_THAT(measure_at(40).growing, IsEmpty());
}

TEST_F(ActivityTest, TensorsStandForTheBlocksOfAFollowedPoolOnly) {
  add_line(1, GiB, Library::pytorch);
  add_line(2, MiB);
  process.sites[add_line(3, 4 * GiB)].kind = Kind::pinned;
  process.tensor_sites.push_back({.context = id_at<ContextId>(0),
                                  .stack = process.stack({{"step", "train.py", 4}}),
                                  .kind = Kind::tensor,
                                  .owner = Library::pytorch,
                                  .live_bytes = 16 * MiB});
  EXPECT_THAT(measure_at(1).largest,
              ElementsAre(FieldsAre("train.py:1 in step", GiB, 0), FieldsAre("train.py:2 in step", MiB, 0)));
  process.context().followed_pools = 1U << static_cast<unsigned>(Library::pytorch);
  meter = {};
  EXPECT_THAT(measure_at(2).largest,
              ElementsAre(FieldsAre("train.py:4 in step", 16 * MiB, 0), FieldsAre("train.py:2 in step", MiB, 0)));
}

TEST_F(ActivityTest, AClockThatStandsStillKeepsTheLastRate) {
  measure_at(1);
  EXPECT_EQ(measure_at(1).launches_per_second, std::nullopt);
  process.context().launches = 10;
  EXPECT_EQ(measure_at(2).launches_per_second, 10);
  EXPECT_EQ(measure_at(2).launches_per_second, 10);
}

TEST_F(ActivityTest, AnEndedProcessHasNoRates) {
  measure_at(1);
  add_line(1, MiB);
  process.ending = Ending::killed;
  const Activity activity = measure_at(2);
  EXPECT_EQ(activity.launches_per_second, std::nullopt);
  EXPECT_THAT(activity.growing, IsEmpty());
}

TEST_F(ActivityTest, HistoryOutlastsTheJournalsDetailAndDropsWhatIsOld) {
  process.contexts[0].timeline = {{1 * second_ns, 1}, {2 * second_ns, 2}, {100 * second_ns, 3}};
  process.context().now.live_bytes = 3;
  measure_at(110);
  process.contexts[0].timeline = {{1 * second_ns, 1}, {120 * second_ns, 9}};
  process.context().now.live_bytes = 4;
  EXPECT_THAT(measure_at(130).histories.at(0).backing,
              ElementsAre(FieldsAre(2 * second_ns, 2), FieldsAre(100 * second_ns, 3), FieldsAre(110 * second_ns, 3),
                          FieldsAre(120 * second_ns, 9), FieldsAre(130 * second_ns, 4)));
}

TEST(HighestLevels, ALevelHoldsUntilTheNextAndNoPeakIsLost) {
  EXPECT_THAT(highest_levels({{10, 5}, {31, 9}, {32, 1}, {60, 2}}, 0, 60, 6), ElementsAre(0, 5, 5, 9, 1, 2));
  EXPECT_THAT(highest_levels({{0, 7}}, 0, 0, 2), ElementsAre(7, 7));
}

}  // namespace
}  // namespace cudawatch::top
