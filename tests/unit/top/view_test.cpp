#include "cli/top/view.h"

#include <gmock/gmock.h>

#include "core/text.h"

namespace cudawatch::top {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class ViewTest : public testing::Test {
 protected:
  void add_ranks(int64_t count) {
    for (int64_t rank = 0; rank < count; ++rank) {
      const ContextReport context{.record = {.capacity_bytes = 16 * GiB, .now = {.live_bytes = 4 * GiB}}};
      overview.report.processes.push_back({.info = {.pid = 1000 + rank, .host = "node1", .rank = rank},
                                           .journal = text("{}.journal", rank),
                                           .ending = Ending::running,
                                           .duration_ns = 10 * second_ns,
                                           .contexts = {context}});
      overview.activities.push_back({.launches_per_second = 1200,
                                     .largest = {{"train.py:3 in load", 3 * GiB}},
                                     .growing = {{"train.py:9 in step", GiB, 16 * MiB}},
                                     .histories = {{{{0, 4 * GiB}}, {{0, GiB}}}}});
    }
  }

  void add_stream(StreamState state, const std::string& work, uint64_t seconds) {
    overview.report.processes[0].contexts[0].streams.push_back(
        {{.state = state, .running_ns = seconds * second_ns}, work, empty_stack()});
  }

  void add_findings(size_t count) {
    for (size_t i = 0; i < count; ++i) {
      overview.report.findings.push_back(
          {.finding = make_finding(Rule::hang, text("finding {}.", i), "look into it"), .occurrences = {{}}});
    }
  }

  std::string screen(Key key = Key::none, Canvas canvas = {80, 24}) {
    return plain_text(view.rows(overview, canvas, key));
  }

  Overview overview;
  View view;
};

TEST_F(ViewTest, AProcessRowNamesTheStreamThatHasRunLongest) {
  add_ranks(1);
  add_stream(StreamState::idle, "", 0);
  add_stream(StreamState::queued, "later", 90);
  add_stream(StreamState::running, "brief", 1);
  add_stream(StreamState::running, "stuck", 70);
  EXPECT_THAT(screen(), ContainsRegex("> +0 +1000 +4 GiB / 16 GiB +#+ +1200 +70.00 s in stuck, and 2 more streams"));
}

TEST_F(ViewTest, TensorsShowOnlyWhereAPoolIsFollowed) {
  add_ranks(1);
  EXPECT_THAT(lowercase(screen()), Not(HasSubstr("tensors")));
  overview.report.processes[0].contexts[0].record.followed_pools = 1;
  EXPECT_THAT(screen(), AllOf(HasSubstr("TENSORS"), ContainsRegex("tensors +#+ +1 GiB, up to 1 GiB")));
}

TEST_F(ViewTest, ManyRanksScrollAndLeaveRoomForTheRest) {
  add_ranks(512);
  add_findings(50);
  add_stream(StreamState::running, "stuck", 70);
  EXPECT_THAT(screen(), AllOf(HasSubstr("70.00 s in stuck, launched"), HasSubstr("train.py:3 in load"),
                              HasSubstr("+16 MiB/s"), HasSubstr("finding 0."), HasSubstr("process 1 of 512")));
  EXPECT_THAT(screen(Key::end), AllOf(ContainsRegex("> +511 "), HasSubstr("pid 1511 (rank 511)")));
  EXPECT_THAT(screen(Key::down), HasSubstr("(rank 511)"));
  EXPECT_THAT(screen(Key::page_up), HasSubstr("(rank 503)"));
}

TEST_F(ViewTest, TheSelectionFollowsItsProcessUntilThatGoes) {
  add_ranks(3);
  screen(Key::down);
  std::swap(overview.report.processes[1], overview.report.processes[2]);
  EXPECT_THAT(screen(), AllOf(HasSubstr("(rank 1)"), HasSubstr("process 3 of 3")));
  overview.report.processes.pop_back();
  overview.activities.pop_back();
  EXPECT_THAT(screen(), HasSubstr("(rank 0)"));
}

TEST_F(ViewTest, TheFindingsPageScrollsToTheLast) {
  add_ranks(1);
  add_findings(50);
  EXPECT_THAT(screen(Key::next_page), AllOf(HasSubstr("finding 0.\n  hint: look"), Not(HasSubstr("finding 49."))));
  EXPECT_THAT(screen(Key::end), HasSubstr("finding 49.\n  hint: look"));
  EXPECT_THAT(screen(Key::next_page), HasSubstr("LAUNCHES/S"));
}

TEST_F(ViewTest, EachPageFillsAScreenOfAnySize) {
  add_ranks(20);
  add_findings(5);
  for (size_t size = 1; size < 100; ++size) {
    for (const Key key : {Key::next_page, Key::end, Key::next_page, Key::page_up})
      EXPECT_EQ(view.rows(overview, {size, size}, key).size(), size);
  }
}

TEST(Wrapping, BreaksAtSpacesAndNeverInsideACharacter) {
  EXPECT_THAT(wrapped("one two three", 7), ElementsAre("one two", "three"));
  EXPECT_THAT(wrapped("ééé", 2), ElementsAre("éé", "é"));
  EXPECT_THAT(wrapped("ab", 0), ElementsAre("a", "b"));
}

}  // namespace
}  // namespace cudawatch::top
