#pragma once
#include "cli/top/followed_journal.h"

namespace cudawatch::top {

// The journals under a path, which need not exist yet. Debug information stays loaded from one refresh to the next.
class FollowedFolder {
 public:
  FollowedFolder(std::string path, std::vector<std::string> symbol_folders)
      : path_(std::move(path)), symbolizer_(std::move(symbol_folders)) {}

  Overview refresh(uint64_t now_unix_ns);

  // Whether another refresh could show more of the journals that the last one found.
  bool may_change(uint64_t now_unix_ns) const;

 private:
  // Returns what could not be searched.
  std::vector<std::string> search();

  std::string path_;
  Symbolizer symbolizer_;
  uint64_t first_refresh_unix_ns_ = UINT64_MAX;
  std::map<std::string, FollowedJournal> journals_;
};

}  // namespace cudawatch::top
