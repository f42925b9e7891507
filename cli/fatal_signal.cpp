#include "cli/fatal_signal.h"

#include <fcntl.h>

#include "core/journal/format.h"
#include "core/journal/reader.h"
#include "core/rules/crash.h"

namespace cudawatch {
namespace {

void write_signal(const std::string& journal, int signal) {
  const Descriptor file(open(journal.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  JournalHeader header;
  if (!file || pread(file.get(), &header, sizeof header, 0) != sizeof header || header.seal != 0) return;
  header.flags |= signalled;
  header.exit_status = signal;
  write_all(file.get(), {reinterpret_cast<const char*>(&header), sizeof header});
}

}  // namespace

void record_fatal_signal(const ChildResult& child, const std::vector<std::string>& journals) {
  const int signal = child.status - 128;
  if (rules::fault_signal_name(signal).empty()) return;
  std::vector<const std::string*> killed;
  for (const std::string& journal : journals) {
    try {
      const Snapshot snapshot = read_journal(journal);
      const bool is_the_child = snapshot.process.pid == child.pid && snapshot.process.parent_pid == getpid();
      // A shell exits with 128 + its command's signal.
      if (snapshot.ending == Ending::killed && (child.signal == 0 || is_the_child)) killed.push_back(&journal);
    } catch (const JournalError&) {
      return;  // it may have been that one, and the report names it
    }
  }
  if (killed.size() == 1) write_signal(*killed.front(), signal);
}

}  // namespace cudawatch
