#include "core/model/graph_tensors.h"
#include "tests/unit/core/watched.h"

namespace cudawatch::test {
namespace {

class Pool : public testing::Test, public Watched {
 protected:
  StackId line(uint64_t number, uint64_t op = 0) { return at(number, "libtorch_cuda.so", op); }

  uint64_t make(uint64_t bytes, StackId stack, bool in_capture = false) {
    memory.tensors.add(
        context, {.pool = Library::pytorch, .address = next, .bytes = bytes, .stack = stack, .in_capture = in_capture});
    run_kernels(1);
    return std::exchange(next, next + bytes);
  }

  uint64_t next = allocate(6 * GiB, line(1));
};

TEST_F(Pool, ALeakIsBlamedOnItsTensorsLineWithItsSizeAStep) {
  for (int step = 0; step < 30; ++step) {
    memory.tensors.remove(make(50 * MiB, line(2)));
    make(16 * MiB, line(3));
  }
  const std::vector<Finding> found = judge();
  ASSERT_THAT(labels_of(found), ElementsAre("warning growth"));
  EXPECT_EQ(found[0].stack, line(3));
  EXPECT_EQ(found[0].message, "one line keeps a tensor of 16 MiB each step: 30 so far, 480 MiB");
  EXPECT_EQ(snapshot().contexts[0].record.now.live_bytes, 6 * GiB);
}

TEST_F(Pool, WhatTheLastStepHasNotYetDroppedIsNoPartOfALeak) {
  std::vector<uint64_t> of_layers;
  for (int step = 0; step < 30; ++step) {
    for (const uint64_t tensor : std::exchange(of_layers, {})) memory.tensors.remove(tensor);
    for (uint64_t layer = 1; layer <= 10; ++layer, next += 4 * MiB) {
      memory.tensors.add(context, {Library::pytorch, next, 4 * MiB, line(2), layer});
      run_kernels(1);
      if (layer != 3) of_layers.push_back(next);
    }
  }
  EXPECT_EQ(judge().at(0).message, "one line keeps a tensor of 4 MiB each step: 30 so far, 120 MiB");
}

TEST_F(Pool, StepsAreFoundThoughTheFirstLayerNeverRunsAgain) {
  const auto run_layer = [&](uint64_t layer) {
    memory.tensors.add(context, {Library::pytorch, next += 4 * MiB, 4 * MiB, line(2), layer});
    run_kernels(1);
  };
  run_layer(99);
  for (int step = 0; step < 30; ++step) {
    for (uint64_t layer = 1; layer <= 5; ++layer) run_layer(layer);
  }
  EXPECT_EQ(judge().at(0).details.at("bytes_per_repeat"), 20 * MiB);
}

TEST_F(Pool, LayersThatAreBuiltPileUpOnlyIfOthersRunInBetween) {
  const StackId constructor =
      stacks.add(Stack{{.host = stacks.add(HostFrame{Language::python, "Linear.__init__",
                                                     "/site-packages/torch/nn/modules/linear.py", 9})},
                       {.host = stacks.add(HostFrame{Language::python, "main", "train.py", 3})}});
  for (int layer = 0; layer < 30; ++layer) make(4 * MiB, constructor);
  EXPECT_THAT(judge(), IsEmpty());
  for (uint64_t model = 1; model <= 30; ++model) {
    make(4 * MiB, constructor);
    memory.tensors.add(context, {Library::pytorch, next += 4 * MiB, 4 * MiB, line(2), model});
    next += 4 * MiB;
    run_kernels(1);
  }
  const Finding found = judge().at(0);
  EXPECT_EQ(found.stack, constructor);
  EXPECT_EQ(found.details.at("allocations"), 90);
}

TEST_F(Pool, TheLinesOfAKeptAutogradGraphAreOneFinding) {
  for (int step = 0; step < 30; ++step) {
    for (uint64_t op = 1; op <= 10; ++op) make(op * MiB, line(op, op));
  }
  const std::vector<Finding> found = judge();
  ASSERT_THAT(labels_of(found), ElementsAre("warning growth"));
  EXPECT_EQ(found[0].details.at("bytes_per_repeat"), 55 * MiB);
  EXPECT_THAT(found[0].hint, HasSubstr(".detach()"));
}

TEST_F(Pool, ACacheThatReplacesEachTensorWithALargerOneIsQuiet) {
  uint64_t cache = make(MiB, line(2));
  for (uint64_t step = 2; step < 100; ++step) memory.tensors.remove(std::exchange(cache, make(step * MiB, line(2))));
  EXPECT_THAT(judge(), IsEmpty());
}

TEST_F(Pool, GrowthStandsThoughTheProgramDropsAllAsItEnds) {
  std::vector<uint64_t> kept(30);
  for (uint64_t& tensor : kept) tensor = make(16 * MiB, line(3));
  for (const uint64_t tensor : kept) memory.tensors.remove(tensor);
  EXPECT_THAT(labels_of(judge_at_exit()), Contains("warning growth"));
}

TEST_F(Pool, WhoseHooksDoNotFireGetsANoteUnlessEachBlockIsAKnownTensor) {
  journal.set(follows_pools);
  EXPECT_THAT(labels_of(judge()), ElementsAre("note coverage"));
  memory.tensors.add(context, {.pool = Library::pytorch, .address = next, .bytes = 6 * GiB, .is_guessed = true});
  EXPECT_THAT(judge(), IsEmpty());
}

TEST_F(Pool, APointerIsMatchedWithTheTensorOfItsLaunch) {
  const uint64_t address = make(MiB, line(2));
  const uint64_t at_launch = memory.tensors.clock();
  memory.tensors.remove(address);
  next = address;
  make(2 * MiB, line(3));
  EXPECT_EQ(memory.tensors.at(address + 8, at_launch).value_or(Buffer()).stack, line(2));
  EXPECT_EQ(memory.tensors.at(address + 8, memory.tensors.clock()).value_or(Buffer()).stack, line(3));
  EXPECT_FALSE(memory.tensors.at(address + MiB, at_launch));
}

TEST_F(Pool, AGraphWatchesTheTensorsThatItsOwnPoolDoesNotOwn) {
  const uint64_t input = make(MiB, line(2));
  const uint64_t own = make(MiB, line(3), true);
  Graph graph;
  graph.nodes.push_back({1, launch_of("kernel", {own, input}, line(4), {8, 8})});
  graph.nodes[0].launch.tensor_clock = memory.tensors.clock();
  watch_tensors(graph, *this);
  ASSERT_THAT(graph.nodes[0].tensors, SizeIs(1));
  const Graph::TensorUse& use = graph.nodes[0].tensors[0];
  EXPECT_EQ(use.argument, 1);
  EXPECT_FALSE(use.tensor->is_freed);
  memory.tensors.remove(input, line(5));
  EXPECT_TRUE(use.tensor->is_freed);
  EXPECT_EQ(use.tensor->freed_at, line(5));
}

TEST_F(Pool, TheJournalDoesNotGrowWithTheNumberOfTensors) {
  const StackId stack = line(2);
  const auto churn = [&] {
    for (int i = 0; i < 5000; ++i) memory.tensors.remove(make(KiB, stack));
    return journal.bytes().size();
  };
  const size_t before = churn();
  EXPECT_EQ(churn(), before);
}

}  // namespace
}  // namespace cudawatch::test
