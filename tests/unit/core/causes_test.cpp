#include <csignal>

#include "core/rules/copy_arguments.h"
#include "core/rules/crash.h"
#include "core/rules/pointers.h"
#include "tests/unit/core/watched.h"

namespace cudawatch::test {
namespace {

Finding judge_copy(const rules::CopySide& to, const rules::CopySide& from, int code = invalid_value,
                   const Origin& origin = {}) {
  return rules::copy_arguments({"cudaMemcpy", code, "an error"}, to, from, origin).value_or(Finding());
}

TEST(CopyArguments, NamesTheSideThatIsNotWhereItWasSaidToBe) {
  const Finding finding = judge_copy({Space::device, Space::host}, {Space::host, Space::host});
  EXPECT_EQ(finding.severity, Severity::error);
  EXPECT_EQ(finding.message, "cudaMemcpy was told cudaMemcpyHostToDevice, but its destination is plain host memory");
  EXPECT_THAT(finding.hint, HasSubstr("cudaMemcpyHostToHost"));
  EXPECT_THAT(judge_copy({Space::device, Space::host}, {Space::host, Space::device}).hint, HasSubstr("swap"));
}

TEST(CopyArguments, SaysNothingWhereTheDirectionNeedNotBeTheCause) {
  EXPECT_EQ(judge_copy({Space::device, Space::any}, {Space::host, Space::host}).message, "");
  EXPECT_EQ(judge_copy({Space::any, Space::host}, {Space::any, Space::device}).message, "");
  EXPECT_EQ(judge_copy({Space::device, std::nullopt}, {Space::host, Space::device}).message, "");
}

TEST(CopyArguments, NamesAShortPitchAndAKindThatIsNone) {
  EXPECT_THAT(judge_copy({.pitch = 512, .row_bytes = 512}, {.pitch = 511, .row_bytes = 512}, invalid_pitch).message,
              HasSubstr("source's pitch is 511 bytes"));
  EXPECT_THAT(judge_copy({}, {}, invalid_direction).message, HasSubstr("cudaMemcpyKind"));
}

TEST(CopyArguments, IsANoteInALibrarysOwnCall) {
  const Finding finding = judge_copy({.row_bytes = 8}, {}, invalid_value, {.owner = Library::cufft});
  EXPECT_EQ(std::pair(finding.rule, finding.severity), std::pair(Rule::copy_arguments, Severity::note));
}

struct Crash : testing::Test {
  ThreadRecord& inside(std::string_view api) {
    ThreadRecord& thread = snapshot.threads.emplace_back(ThreadRecord{.crossings = 3, .id = 1});
    api.copy(thread.api.data(), api.size());
    return thread;
  }
  Finding found() const { return rules::crash(snapshot).value_or(Finding()); }

  Snapshot snapshot{.signal = SIGSEGV};
};

TEST_F(Crash, NeedsAFaultSignalAndAThreadInsideACall) {
  inside("cudaMemcpy");
  EXPECT_EQ(found().message, "the process died of SIGSEGV during cudaMemcpy");
  EXPECT_FALSE(found().certain);
  for (const int signal : {0, SIGKILL, SIGABRT}) {
    snapshot.signal = signal;
    EXPECT_FALSE(rules::crash(snapshot));
  }
  snapshot.signal = SIGBUS;
  ++snapshot.threads[0].crossings;
  EXPECT_FALSE(rules::crash(snapshot));
}

TEST_F(Crash, PassesOverThreadsThatWait) {
  inside("cudaDeviceSynchronize").only_waits = 1;
  inside("cudaMemcpy").timed_crossings = 3;
  EXPECT_THAT(found().message, HasSubstr("during cudaMemcpy"));
  snapshot.streams.push_back({.state = StreamState::running});
  EXPECT_FALSE(rules::crash(snapshot));
}

TEST_F(Crash, ListsSeveralThreadsUnlessOneHasProof) {
  inside("cudaMemcpy");
  inside("cuLaunchKernel").kernel = KernelId{1};
  snapshot.kernels.push_back({{}, scale_symbol});
  ASSERT_THAT(found().related, SizeIs(1));
  EXPECT_EQ(found().related[0].label, "another thread was in cuLaunchKernel of scale");
  snapshot.threads[1].unreadable_argument = 2;
  EXPECT_EQ(std::pair(found().kernel, found().certain), std::pair(std::string("scale"), true));
  snapshot.ending = Ending::running;
  EXPECT_FALSE(rules::crash(snapshot));
}

TEST(Reset, IsNamedByAUseOfWhatItFreed) {
  Watched model;
  const uint64_t pointer = model.allocate(KiB, model.at(1));
  model.memory.close(model.context, 0, model.at(2), ContextEnd::device_reset);
  const Finding finding =
      rules::copy_after_free({"cudaMemcpy", "source", pointer, 8}, model.memory.freed_at(pointer).value_or(Buffer()));
  EXPECT_EQ(finding.message, "the source of cudaMemcpy is a buffer of 1 KiB that cudaDeviceReset had freed");
  EXPECT_EQ(related(finding, "the buffer was freed when its context was destroyed by cudaDeviceReset"), model.at(2));
}

}  // namespace
}  // namespace cudawatch::test
