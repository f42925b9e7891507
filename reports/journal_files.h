#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace cudawatch {

struct FoundJournals {
  std::vector<std::string> journals;       // each once
  std::vector<std::string> empty_folders;  // of the paths that were given
  std::vector<std::string> unreadable;     // "path: cause", for all that could not be searched
};

// The journals that the paths name or hold. Folders are searched through links, to a depth of `max_folder_depth`,
// since CI systems gather the folders of several jobs under one.
FoundJournals find_journals(const std::vector<std::string>& paths);
constexpr int max_folder_depth = 8;

// A journal's name starts with its run's id.
std::string_view run_of(std::string_view journal);

// Removes and returns the journals of reruns, other than `kept_run`. They serve only to settle another run's findings.
std::vector<std::string> take_reruns(std::vector<std::string>& journals, std::string_view kept_run);

// Those directly in `folder` that belong to one run. A missing folder has none.
std::vector<std::string> journals_of_run(const std::string& folder, std::string_view run_id);

// Keeps one run's journals; "latest" is the one that started last. Throws FileError, listing the runs, if none match.
std::vector<std::string> select_run(std::vector<std::string> journals, std::string_view run);

}  // namespace cudawatch
