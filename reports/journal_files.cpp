#include "reports/journal_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <set>

#include "core/journal/reader.h"
#include "core/text.h"
#include "reports/files.h"
#include "reports/reruns/rerun_record.h"

namespace cudawatch {
namespace {

namespace fs = std::filesystem;

// With pids in numeric order.
void sort_by_name(std::vector<std::string>& paths) {
  std::sort(paths.begin(), paths.end(),
            [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
}

bool is_journal(const fs::path& path) { return path.native().ends_with(journal_extension); }

std::string problem_with(const fs::path& path, std::string_view cause) {
  return printable(text("{}: {}", path.native(), cause));
}

std::vector<fs::path> entries_of(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> entries;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

// `visited` stops a link that leads back.
void search(const fs::path& folder, int depth, std::set<fs::path>& visited, FoundJournals& found) {
  std::error_code error;
  const fs::path real = fs::canonical(folder, error);
  if (!error && !visited.insert(real).second) return;
  if (depth > max_folder_depth) {
    found.unreadable.push_back(problem_with(folder, text("not searched: more than {} folders deep", max_folder_depth)));
    return;
  }
  for (const fs::path& entry : entries_of(folder, error)) {
    std::error_code broken;
    if (is_journal(entry)) {
      found.journals.push_back(entry);
    } else if (fs::is_directory(entry, broken)) {
      search(entry, depth + 1, visited, found);
    } else if (std::error_code ignored;
               broken && fs::symlink_status(entry, ignored).type() != fs::file_type::not_found) {
      // Such as a link to a job's folder that is gone, but not a draft that was just renamed.
      found.unreadable.push_back(problem_with(entry, broken.message()));
    }
  }
  if (error) found.unreadable.push_back(problem_with(folder, error.message()));
}

// A run with no readable journal goes by its files' times. Copying resets those, which errs towards refusing it.
std::string latest_run(const std::vector<std::string>& journals) {
  struct Times {
    uint64_t started = UINT64_MAX;
    uint64_t written = 0;
    uint64_t best() const { return started != UINT64_MAX ? started : written; }
  };
  std::map<std::string_view, Times> runs;
  for (const std::string& journal : journals) {
    Times& times = runs[run_of(journal)];
    struct stat status {};
    if (stat(journal.c_str(), &status) == 0) {
      times.written = std::max(times.written,
                               static_cast<uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec);
    }
    try {
      // It is 0 in a journal that was cut before its first record.
      const uint64_t started = read_journal(journal).process.started_unix_ns;
      if (started != 0) times.started = std::min(times.started, started);
    } catch (const JournalError&) {
      continue;  // the report names it, if its run is chosen
    }
  }
  const auto earlier = [](const auto& a, const auto& b) { return a.second.best() < b.second.best(); };
  return std::string(std::max_element(runs.begin(), runs.end(), earlier)->first);
}

}  // namespace

std::string_view run_of(std::string_view journal) {
  const std::string_view name = base_name(journal);
  return name.substr(0, name.find('.'));
}

std::vector<std::string> take_reruns(std::vector<std::string>& journals, std::string_view kept_run) {
  const auto stays = [&](const std::string& journal) {
    return !is_rerun(run_of(journal)) || run_of(journal) == kept_run;
  };
  const auto first = std::stable_partition(journals.begin(), journals.end(), stays);
  std::vector<std::string> taken(first, journals.end());
  journals.erase(first, journals.end());
  return taken;
}

FoundJournals find_journals(const std::vector<std::string>& paths) {
  FoundJournals found;
  std::vector<std::string>& journals = found.journals;
  for (const std::string& path : paths) {
    const size_t before = journals.size();
    std::error_code error;
    if (fs::is_directory(path, error)) {
      std::set<fs::path> visited;
      search(path, 0, visited, found);
      if (journals.size() == before) found.empty_folders.push_back(printable(path));
    } else if (error) {
      found.unreadable.push_back(problem_with(path, error.message()));
    } else {
      journals.push_back(path);
    }
  }
  sort_by_name(journals);
  std::set<fs::path> seen;
  std::erase_if(journals, [&](const std::string& journal) {
    std::error_code error;
    const fs::path real = fs::canonical(journal, error);
    return !error && !seen.insert(real).second;
  });
  return found;
}

std::vector<std::string> journals_of_run(const std::string& folder, std::string_view run_id) {
  std::vector<std::string> journals;
  std::error_code error;
  if (!fs::is_directory(folder, error)) return journals;
  for (const fs::path& entry : entries_of(folder, error)) {
    if (is_journal(entry) && run_of(entry.native()) == run_id) journals.push_back(entry);
  }
  if (error) throw FileError(problem_with(folder, error.message()));
  sort_by_name(journals);
  return journals;
}

std::vector<std::string> select_run(std::vector<std::string> journals, std::string_view run) {
  if (journals.empty()) return journals;
  const std::string wanted = run == "latest" ? latest_run(journals) : std::string(run);
  std::set<std::string> runs;
  for (const std::string& journal : journals) runs.emplace(run_of(journal));
  if (!runs.contains(wanted)) {
    throw FileError(
        printable(text("there is no run '{}'; give latest or one of {}", run, join({runs.begin(), runs.end()}, ", "))));
  }
  std::erase_if(journals, [&](const std::string& journal) { return run_of(journal) != wanted; });
  return journals;
}

}  // namespace cudawatch
