#include "cli/top/followed_journal.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "core/file.h"
#include "core/hash.h"
#include "core/journal/reader.h"
#include "core/text.h"
#include "reports/dump/refine.h"
#include "reports/process_summary.h"

namespace cudawatch::top {
namespace {

constexpr uint64_t least_silence_ns = 3 * second_ns;
// Stores to a mapped file change its times only now and then, and another node's clock may be off.
constexpr uint64_t lately_ns = 300 * second_ns;

// The first record describes the process, and the reader gives what is intact of a journal that is cut short.
Snapshot read_start(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::string bytes(8 * KiB, '\0');
  const ssize_t count = file ? pread(file.get(), bytes.data(), bytes.size(), 0) : -1;
  if (count < 0) throw JournalError(std::generic_category().message(errno));
  bytes.resize(count);
  Snapshot start = parse_journal(bytes);
  // A long command line did not fit.
  return start.process.started_unix_ns != 0 ? start : read_journal(path);
}

// A journal that is sealed while it is being read fails its checksum, once.
template <class Read>
Snapshot with_one_retry(const Read& read) {
  try {
    return read();
  } catch (const JournalError&) {
    return read();
  }
}

}  // namespace

bool FollowedJournal::may_change(uint64_t now_unix_ns) const {
  if (!glance_ || glance_->ending == Ending::exited) return false;
  return glance_->ending == Ending::running || glance_->end_unix_ns() + lately_ns > now_unix_ns;
}

// A network file system shows stores in bursts, so how long a silence means the end depends on those seen so far.
bool FollowedJournal::has_pulse(uint64_t clock_ns, uint64_t now_unix_ns) {
  Pulse pulse = pulse_.value_or(Pulse{clock_ns, now_unix_ns});
  if (clock_ns > pulse.clock_ns)
    pulse = {clock_ns, now_unix_ns, std::max(pulse.longest_gap_ns, clock_ns - pulse.clock_ns)};
  pulse_ = pulse;
  return pulse.longest_gap_ns != 0 &&
         now_unix_ns < pulse.changed_unix_ns + std::max(least_silence_ns, 2 * pulse.longest_gap_ns);
}

void FollowedJournal::refuse(std::string_view cause) {
  problem_ = printable(text("{}: {}", path_, cause));
  glance_.reset();
  put_away();
}

const Glance* FollowedJournal::glance(uint64_t now_unix_ns) {
  struct stat status {};
  stat(path_.c_str(), &status);  // if it fails, so does the reading, which says why
  const uint64_t stamp = hash_of(status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec) | 1;
  const bool has_changed = std::exchange(stamp_, stamp) != stamp;
  try {
    if (has_changed || may_change(now_unix_ns)) {
      Snapshot start = with_one_retry([&] { return read_start(path_); });
      if (start.process.started_unix_ns == 0) throw JournalError("truncated before its first record");
      if (start.ending == Ending::killed && has_pulse(start.duration_ns, now_unix_ns)) start.ending = Ending::running;
      is_stale_ =
          is_stale_ || has_changed || start.ending == Ending::running || (glance_ && glance_->ending != start.ending);
      glance_ = Glance{std::move(start.process), start.ending, start.duration_ns};
      problem_.clear();
    }
  } catch (const JournalError& error) {
    refuse(error.what());
  }
  return glance_ ? &*glance_ : nullptr;
}

void FollowedJournal::read(Symbolizer& symbolizer, bool runs_elsewhere) {
  Snapshot whole = with_one_retry([&] { return read_journal(path_, runs_elsewhere); });
  contents_ = std::make_unique<Contents>(refined_by_dump(std::move(whole), path_), symbolizer);
  Snapshot& snapshot = contents_->snapshot;
  contents_->findings = findings_of(snapshot, contents_->stacks);
  contents_->activity = meter_.measure(snapshot, contents_->stacks);
  // Nothing more is shown of these, so they need be neither kept nor named.
  snapshot.allocations = std::vector<AllocationRecord>();
  snapshot.configurations.clear();
  snapshot.sites.clear();
  snapshot.tensor_sites.clear();
  for (ContextSnapshot& context : snapshot.contexts) context = {context.record};
  contents_->process = summarise(snapshot, contents_->stacks, 1);
  contents_->process.journal = printable(path_);
  for (ContextReport& context : contents_->process.contexts) context.kernels = {};
  is_stale_ = false;
}

void FollowedJournal::add_to(Overview& overview, FindingMerger& findings, Symbolizer& symbolizer) {
  try {
    if (is_stale_) read(symbolizer, pulse_ && glance_ && glance_->ending == Ending::running);
  } catch (const JournalError& error) {
    return refuse(error.what());
  }
  for (const Finding& finding : contents_->findings)
    findings.add(finding, overview.report.processes.size(), contents_->snapshot, contents_->stacks);
  overview.report.processes.push_back(contents_->process);
  overview.activities.push_back(contents_->activity);
}

void FollowedJournal::put_away() {
  if (contents_) meter_ = {};
  contents_.reset();
  is_stale_ = true;
}

}  // namespace cudawatch::top
