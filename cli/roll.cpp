#include "cli/roll.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "cli/output_folder.h"
#include "cli/terminal.h"
#include "core/journal/format.h"
#include "core/journal/reader.h"

namespace cudawatch {
namespace {

using FileId = std::pair<dev_t, ino_t>;

std::optional<FileId> id_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

// Raises the limit, which the program has by now inherited as it was, and leaves some for the report.
bool can_keep(const Descriptor& handle) {
  constexpr rlim_t for_the_report = 16;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  return setrlimit(RLIMIT_NOFILE, &limit) == 0 && handle.get() + for_the_report < limit.rlim_cur;
}

std::string held_path(const SignIn& entry) {
  return entry.handle ? text("/proc/self/fd/{}", entry.handle.get()) : entry.journal;
}

// `number` keeps it apart from a later process with the same pid.
std::string put_back(const SignIn& entry, size_t number, const std::string& folder) {
  const std::optional<std::string> bytes = read_file(held_path(entry), max_journal_bytes);
  if (!bytes) throw_file_error(entry.journal, "read it");
  if (!make_folders(folder)) throw_file_error(folder, "create it");
  const std::string stem = std::filesystem::path(entry.journal).stem();
  const std::string name = text("{}.kept-{}{}", stem, number, journal_extension);
  OutputFolder(folder).replace(name, *bytes);
  return text("{}/{}", folder, name);
}

}  // namespace

Roll::Roll() {
  try {
    call_.emplace();
  } catch (const std::system_error& error) {
    say(text("{}; only the journals that end up in the output folder will be judged", error.what()));
  }
}

void Roll::take_sign_ins() {
  while (std::optional<SignIn> entry = call_ ? call_->next() : std::nullopt) {
    if (!can_keep(entry->handle)) entry->handle = Descriptor();
    entries_.push_back(std::move(*entry));
  }
}

FoundJournals Roll::close(const std::string& folder, std::string_view run_id) {
  take_sign_ins();
  call_.reset();
  FoundJournals found{.journals = journals_of_run(folder, run_id)};
  std::set<std::optional<FileId>> listed;
  for (const std::string& journal : found.journals) listed.insert(id_of(journal));

  for (const SignIn& entry : std::exchange(entries_, {})) {
    if (entry.journal.empty()) {
      found.unreadable.push_back(printable(text("pid {} left no journal: {}", entry.pid, entry.why_none)));
      continue;
    }
    const std::optional<FileId> id = id_of(held_path(entry));
    if (id && !listed.insert(id).second) continue;
    try {
      const bool is_in_place = id_of(entry.journal) == id;
      found.journals.push_back(is_in_place ? entry.journal : put_back(entry, found.journals.size(), folder));
    } catch (const FileError& error) {
      found.unreadable.emplace_back(error.what());
    }
  }
  // Those of a `run --rerun` inside this run.
  take_reruns(found.journals, run_id);
  return found;
}

}  // namespace cudawatch
