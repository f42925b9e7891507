#include "shim/blame/marks.h"

#include "tests/unit/shim/fixture.h"

namespace cudawatch::test {
namespace {

// The marks are only recorded, so no launch is ever seen to finish by them.
struct MarksTest : PartTest<Marks, Place::beside_driver> {
  explicit MarksTest(Blame blame = Blame::marks) {
    start(model.findings, blame, tracker.registry, tracker.captures, false);
    stream = create_stream();
    written.clear();
    answer = CUDA_SUCCESS;
    replace(driver.cuStreamWriteValue32_v2, [](CUstream where, CUdeviceptr, cuuint32_t sequence, unsigned) {
      written[where].push_back(sequence);
      return answer;
    });
  }

  void launch(CUresult result = CUDA_SUCCESS) { send(launch_in(stream), result); }

  void launch_overlapping() {
    event::Launch overlapping = launch_in(stream);
    overlapping.overlaps = true;
    send(overlapping);
  }

  // While so many other threads are each in the driver with a launch of their own.
  void launch_beside(int others, int times) {
    Thread other;
    thread = others > 0 ? &other : &main_thread;
    if (others == 0) {
      for (int i = 0; i < times; ++i) launch();
      return;
    }
    send(launch_in(create_stream()), [&] {
      launch_beside(others - 1, times);
      return CUDA_SUCCESS;
    });
    thread = &main_thread;
  }

  const std::vector<uint32_t>& marks() const { return written[stream]; }

  static inline std::map<CUstream, std::vector<uint32_t>> written;
  static inline CUresult answer = CUDA_SUCCESS;
  CUstream stream = nullptr;
};

TEST_F(MarksTest, MarksEachLaunchAtOnceAndGivesARefusedOneNoNumber) {
  launch();
  launch(CUDA_ERROR_INVALID_VALUE);
  launch();
  EXPECT_THAT(marks(), ElementsAre(1, 2));
}

TEST_F(MarksTest, LeavesALaunchThatWasNotWrapped) {
  is_wrapped = false;
  launch();
  EXPECT_THAT(marks(), IsEmpty());
}

TEST_F(MarksTest, WritesAnOwedMarkBeforeTheNextLaunchThatDoesNotOverlap) {
  launch_overlapping();
  launch_overlapping();
  EXPECT_THAT(marks(), IsEmpty());
  send(launch_in(stream), [&] {
    EXPECT_THAT(marks(), ElementsAre(2));
    return CUDA_SUCCESS;
  });
  // The one after it may overlap again.
  EXPECT_THAT(marks(), ElementsAre(2));
}

TEST_F(MarksTest, WritesAnOwedMarkBeforeACapture) {
  launch_overlapping();
  begin_capture(stream);
  EXPECT_THAT(marks(), ElementsAre(1));
}

TEST_F(MarksTest, WritesNoMarkInACapture) {
  begin_capture(stream);
  launch();
  EXPECT_THAT(marks(), IsEmpty());
}

TEST_F(MarksTest, WritesAnOwedMarkBeforeTheStreamIsDestroyed) {
  launch_overlapping();
  send(event::DestroyStream{{number_of(stream)}, stream}, [&] {
    EXPECT_THAT(marks(), ElementsAre(1));
    return CUDA_SUCCESS;
  });
}

TEST_F(MarksTest, WritesAnOwedMarkBeforeTheProgramWaitsAndNotAgain) {
  launch_overlapping();
  synchronize();
  EXPECT_THAT(marks(), ElementsAre(1));
  launch();
  EXPECT_THAT(marks(), ElementsAre(1));
}

TEST_F(MarksTest, WritesNoneBehindAGraphWithConditionalNodes) {
  for (const bool branches : {true, false}) {
    auto* const executable = reinterpret_cast<CUgraphExec>(0x1000);
    event::Instantiate made{{Kind::graph, &executable}, {}, nullptr};
    send<event::Instantiate&>(made, [&] {
      made.kernels->has_unseen_kernels = branches;
      return CUDA_SUCCESS;
    });
    send(event::LaunchGraph{{{stream}}, executable});
  }
  EXPECT_THAT(marks(), ElementsAre(2));
}

TEST_F(MarksTest, ThinsMarksInACrowdAndSettlesThemWhenItIsCalm) {
  launch_beside(2, 16);
  EXPECT_EQ(marks().size(), 16U);
  written.clear();
  launch_beside(2, 20);
  EXPECT_THAT(marks(), ElementsAre(24, 32));
  send(launch_in(create_stream()));
  EXPECT_THAT(marks(), ElementsAre(24, 32, 36));
}

TEST_F(MarksTest, OneOtherThreadIsNoCrowd) {
  launch_beside(1, 36);
  EXPECT_EQ(marks().size(), 36U);
}

TEST_F(MarksTest, StopsAfterARefusedMarkButNotAfterAFault) {
  answer = CUDA_ERROR_ILLEGAL_ADDRESS;
  launch();
  EXPECT_FALSE(tracker.registry.find(context)->has_unmarked_work);
  answer = CUDA_ERROR_NOT_SUPPORTED;
  launch();
  EXPECT_TRUE(tracker.registry.find(context)->has_unmarked_work);
  launch();
  EXPECT_THAT(marks(), ElementsAre(1, 2));
  EXPECT_THAT(labels(), ElementsAre("note coverage"));
}

TEST_F(MarksTest, AReusedStreamCountsOnButForgetsThatItOverlapped) {
  launch_overlapping();
  synchronize();
  send(event::DestroyStream{{number_of(stream)}, stream});
  stream = create_stream();
  launch();
  EXPECT_THAT(marks(), ElementsAre(2));
}

struct SparseMarksTest : MarksTest {
  SparseMarksTest() : MarksTest(Blame::sparse) {}

  void launch_times(int times) {
    for (int i = 0; i < times; ++i) launch();
  }

  // The marks that had been written when the driver got the call.
  template <class Event>
  std::vector<uint32_t> marks_before(Event event) {
    std::vector<uint32_t> seen;
    send(std::move(event), [&] {
      seen = marks();
      return CUDA_SUCCESS;
    });
    return seen;
  }
};

TEST_F(SparseMarksTest, MarksOneLaunchInSixteen) {
  launch_times(15);
  launch(CUDA_ERROR_INVALID_VALUE);
  EXPECT_THAT(marks(), IsEmpty());
  launch_times(25);
  EXPECT_THAT(marks(), ElementsAre(16, 32));
}

TEST_F(SparseMarksTest, StaysSparseOnceLaunchesHaveOverlapped) {
  launch_overlapping();
  launch_times(15);
  launch_overlapping();
  EXPECT_THAT(marks(), IsEmpty());
  launch_times(17);
  EXPECT_THAT(marks(), ElementsAre(17, 33));
}

TEST_F(SparseMarksTest, MarksBeforeAnythingCanWaitForTheStream) {
  auto* const handle = reinterpret_cast<CUevent>(0x1000);
  launch();
  EXPECT_THAT(marks_before(event::Record{handle, stream}), ElementsAre(1));
  launch();
  EXPECT_THAT(marks_before(event::Wait{{stream}, handle}), ElementsAre(1, 2));
  launch();
  EXPECT_THAT(marks_before(event::SynchronizeStream{{}, create_stream()}), ElementsAre(1, 2, 3));
  launch();
  EXPECT_THAT(marks_before(event::Free{0}), ElementsAre(1, 2, 3, 4));
  launch();
  EXPECT_THAT(marks_before(event::LookUpKernel{"next"}), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(marks_before(event::Free{0}), ElementsAre(1, 2, 3, 4, 5));
}

TEST_F(SparseMarksTest, APollMarksOnlyAStreamThatIsBusy) {
  const event::SynchronizeStream poll{{{}, true}, stream};
  launch();
  send(event::SynchronizeStream(poll), CUDA_SUCCESS);
  synchronize();
  EXPECT_THAT(marks(), IsEmpty());
  launch();
  send(event::SynchronizeStream(poll), CUDA_ERROR_NOT_READY);
  send(event::SynchronizeStream(poll), CUDA_ERROR_NOT_READY);
  EXPECT_THAT(marks(), ElementsAre(2));
}

TEST_F(SparseMarksTest, NoMarkIsLeftToStandBehindTheLegacyStreamsOrder) {
  const event::CreateStream blocking{{Kind::stream, &stream}, true};
  send(event::CreateStream(blocking));
  launch_times(2);
  EXPECT_THAT(marks_before(launch_in(CU_STREAM_LEGACY)), ElementsAre(2));
  EXPECT_THAT(written[CU_STREAM_LEGACY], IsEmpty());
  launch();
  EXPECT_THAT(written[CU_STREAM_LEGACY], ElementsAre(1));
  send(launch_in(CU_STREAM_LEGACY));
  begin_capture(stream);
  EXPECT_THAT(written[CU_STREAM_LEGACY], ElementsAre(1, 2));
}

TEST_F(SparseMarksTest, MarksEachLaunchInAPerThreadStream) {
  for (int i = 0; i < 2; ++i) send(launch_in(CU_STREAM_PER_THREAD));
  EXPECT_THAT(written[CU_STREAM_PER_THREAD], ElementsAre(1, 2));
}

}  // namespace
}  // namespace cudawatch::test
