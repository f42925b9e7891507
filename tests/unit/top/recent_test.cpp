#include "cli/top/recent.h"

#include <gmock/gmock.h>

namespace cudawatch::top {
namespace {

using testing::ElementsAre;

class RecentTest : public testing::Test {
 protected:
  ProcessInfo& add(const std::string& run, uint64_t start, uint64_t end, Ending ending = Ending::exited) {
    glances_.push_back({{.run_id = run, .started_unix_ns = start}, ending, end - start});
    return glances_.back().info;
  }

  void add_rank(int64_t rank, const std::string& run, uint64_t start, uint64_t end, Ending ending) {
    ProcessInfo& info = add(run, start, end, ending);
    info.rank = rank;
    info.ranks = 64;
  }

  std::vector<size_t> shown(uint64_t since = 1000) const {
    std::vector<const Glance*> all;
    all.reserve(glances_.size());
    for (const Glance& glance : glances_) all.push_back(&glance);
    return recent_processes(all, since);
  }

 private:
  std::vector<Glance> glances_;
};

TEST_F(RecentTest, OldRunsAreLeftOutAndLiveProcessesLead) {
  add("old", 1, 2);
  add("new", 3, 4);
  add("new", 10, 1000, Ending::running);
  add("beside", 11, 12);
  EXPECT_THAT(shown(), ElementsAre(2, 3, 1));
}

TEST_F(RecentTest, WithNothingLiveTheLastRunIsShown) {
  add("old", 1, 2);
  add("last", 3, 4);
  add("last", 5, 6);
  EXPECT_THAT(shown(), ElementsAre(2, 1));
}

TEST_F(RecentTest, WhatEndedWhileTopRanStays) {
  add("seen", 1, 20);
  add("next", 30, 1000, Ending::running);
  EXPECT_THAT(shown(10), ElementsAre(1, 0));
  EXPECT_THAT(shown(25), ElementsAre(1));
}

TEST_F(RecentTest, ManyShortProcessesDoNotDrownALiveOne) {
  add("tests", 1, 1000, Ending::running);
  for (uint64_t i = 1; i <= 100; ++i) add("tests", i, i + 1);
  EXPECT_THAT(shown(), ElementsAre(0, 100, 99, 98, 97, 96, 95, 94, 93));
}

TEST_F(RecentTest, EveryRankOfALiveJobIsShownInOrderButNotThoseOfAnOldOne) {
  for (int64_t rank = 0; rank < 64; ++rank) add_rank(rank, "old", 1, 2, Ending::exited);
  for (int64_t rank = 0; rank < 62; ++rank) add_rank(rank, "node2", 10, 20 + rank, Ending::killed);
  add_rank(62, "node1", 10, 1000, Ending::running);
  std::vector<size_t> expected{126};
  for (size_t index = 64; index < 126; ++index) expected.push_back(index);
  EXPECT_EQ(shown(), expected);
}

}  // namespace
}  // namespace cudawatch::top
