#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "cli/top/followed_folder.h"
#include "core/journal/writer.h"
#include "core/process.h"

namespace cudawatch::top {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The journals are mapped here, as by a watched process, and the times are given.
class FolderTest : public testing::Test {
 protected:
  static constexpr uint64_t start_ns = 1'700'000'000 * second_ns;

  ~FolderTest() override { std::filesystem::remove_all(path); }

  // With no identity, /proc does not show it.
  static ProcessInfo process(int64_t pid) { return {.run_id = "run", .pid = pid, .started_unix_ns = start_ns}; }

  Report report_at(uint64_t seconds) { return folder.refresh(start_ns + seconds * second_ns).report; }

  std::string path = text("{}cudawatch-top-{}", testing::TempDir(), getpid());
  FollowedFolder folder{path, {}};
};

TEST_F(FolderTest, JournalsComeAndGoInAFolderThatIsMadeLater) {
  EXPECT_THAT(report_at(1).unreadable, IsEmpty());
  Journal journal(path, process(1));
  EXPECT_EQ(report_at(2).processes.size(), 1);
  std::filesystem::remove_all(path);
  EXPECT_THAT(report_at(3).processes, IsEmpty());
}

TEST_F(FolderTest, ALiveJournalIsReadAgainAndAnOldOneIsNot) {
  ProcessInfo own = process(getpid());
  own.identity = process_identity(own.pid);
  Journal live(path, own), ended(path, process(1));
  ContextRecord* live_context = live.add(ContextRecord{});
  ContextRecord* ended_context = ended.add(ContextRecord{});
  const auto written = std::filesystem::last_write_time(ended.whole_file());
  ASSERT_EQ(report_at(1000).processes.size(), 2);
  // A store to a page that is dirty already leaves the file's times alone.
  live_context->launches = ended_context->launches = 7;
  if (std::filesystem::last_write_time(ended.whole_file()) != written) GTEST_SKIP() << "it was written back meanwhile";
  const Report report = report_at(1001);
  EXPECT_EQ(report.processes.at(0).contexts.at(0).record.launches, 7);
  EXPECT_EQ(report.processes.at(1).contexts.at(0).record.launches, 0);
}

TEST_F(FolderTest, AProcessElsewhereIsLiveWhileItsClockMoves) {
  Journal journal(path, process(1));
  EXPECT_EQ(report_at(1).processes.at(0).ending, Ending::killed);
  journal.touch();
  EXPECT_EQ(report_at(2).processes.at(0).ending, Ending::running);
  EXPECT_EQ(report_at(3).processes.at(0).ending, Ending::running);
  EXPECT_EQ(report_at(100).processes.at(0).ending, Ending::killed);
}

TEST_F(FolderTest, AJournalThatIsBeingCopiedIsReadOnceItIsWhole) {
  ProcessInfo long_winded = process(1);
  long_winded.command = {std::string(20'000, 'x')};
  const std::string bytes = Journal("", long_winded).bytes();
  std::filesystem::create_directories(path);
  std::ofstream(path + "/copy.journal") << bytes.substr(0, 100);
  EXPECT_THAT(report_at(1).unreadable, ElementsAre(HasSubstr("copy.journal: truncated")));
  std::ofstream(path + "/copy.journal") << bytes;
  const Report report = report_at(2);
  EXPECT_THAT(report.unreadable, IsEmpty());
  EXPECT_EQ(report.processes.size(), 1);
}

}  // namespace
}  // namespace cudawatch::top
