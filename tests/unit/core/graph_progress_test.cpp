#include "core/model/graph_progress.h"

#include <random>

#include "tests/unit/core/watched.h"

namespace cudawatch::test {
namespace {

using Placing = GraphProgress::Placing;

class GraphMarking : public testing::Test {
 protected:
  static std::vector<GraphStep> chain_of(uint32_t length, uint32_t places, bool is_small) {
    std::vector<GraphStep> steps;
    steps.reserve(length);
    for (uint32_t i = 0; i < length; ++i)
      steps.push_back({i == 0 ? std::vector<uint32_t>() : std::vector{i - 1}, 1 + i % places, is_small});
    return steps;
  }

  GraphProgress marked(std::vector<GraphStep> steps, Placing placing = Placing::beside) {
    counters = {};
    return {std::move(steps), placing, {std::shared_ptr<void>(), counters.data()}};
  }

  void finish(const GraphProgress& progress, uint32_t step) {
    for (const GraphProgress::Mark& mark : progress.marks) {
      if (mark.step == step) counters.at(mark.lane) = mark.value();
    }
  }

  std::array<uint32_t, GraphProgress::lanes> counters{};
};

TEST_F(GraphMarking, TheFirstUnfinishedStepOfAChainIsNearest) {
  const GraphProgress progress = marked(chain_of(5, 2, false));
  EXPECT_THAT(progress.distances(), ElementsAre(0, 1, 2, 3, 4));
  const uint64_t at_start = progress.position();
  finish(progress, 1);
  EXPECT_THAT(progress.distances(), ElementsAre(GraphProgress::finished, GraphProgress::finished, 0, 1, 2));
  EXPECT_NE(progress.position(), at_start);
}

TEST_F(GraphMarking, IsThinnedAmongKernelsThatRepeat) {
  EXPECT_THAT(marked(chain_of(60, 2, false)).marks, SizeIs(59));
  EXPECT_THAT(marked(chain_of(400, 2, false)).marks, SizeIs(350));
  EXPECT_THAT(marked(chain_of(400, 400, false)).marks, SizeIs(399));
  EXPECT_THAT(marked(chain_of(400, 2, true)).marks, SizeIs(102));
  EXPECT_THAT(marked(chain_of(12, 12, true)).marks, SizeIs(11));
  EXPECT_THAT(marked(chain_of(400, 1, false)).marks, SizeIs(49));
  EXPECT_THAT(marked(chain_of(8, 1, false)).marks, IsEmpty());
  EXPECT_THAT(marked(chain_of(400, 1, true), Placing::in_line).marks, SizeIs(399));
}

TEST_F(GraphMarking, ASlowBranchDoesNotHideTheOther) {
  const GraphProgress progress = marked({{{}, 1}, {{0}, 2}, {{0}, 3}, {{2}, 4}, {{1, 3}, 5}});
  for (const uint32_t step : {0, 2}) finish(progress, step);
  EXPECT_THAT(progress.distances(), ElementsAre(GraphProgress::finished, 0, GraphProgress::finished, 0, 1));
}

TEST_F(GraphMarking, AStepThatCanBeRunningIsAlwaysNearestInAnyGraph) {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 200; ++round) {
    std::vector<GraphStep> steps(2 + random() % 80);
    for (uint32_t i = 1; i < steps.size(); ++i) {
      steps[i] = {{}, random() % 3, random() % 2 == 0};
      for (size_t edges = random() % 3; edges > 0; --edges) steps[i].needs.push_back(random() % i);
    }
    const GraphProgress progress = marked(steps, round % 4 == 0 ? Placing::in_line : Placing::beside);
    std::vector<bool> is_done(steps.size());
    for (size_t left = steps.size(); left > 0; --left) {
      const std::vector<uint32_t> distances = progress.distances();
      std::vector<uint32_t> ready;
      for (uint32_t i = 0; i < steps.size(); ++i) {
        if (is_done[i] || !std::ranges::all_of(progress.steps[i].needs, [&](uint32_t n) { return is_done[n]; }))
          continue;
        ready.push_back(i);
        ASSERT_EQ(distances[i], 0) << "round " << round << ", step " << i;
      }
      const uint32_t next = ready[random() % ready.size()];
      is_done[next] = true;
      finish(progress, next);
    }
  }
}

}  // namespace
}  // namespace cudawatch::test
