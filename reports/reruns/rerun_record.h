#pragma once
// What --rerun leaves in the output folder. A rerun's journals carry the first run's id inside their own, and one file
// beside them says what was tried.
#include <string>
#include <vector>

#include "core/finding.h"

namespace cudawatch {

struct RerunAttempt {
  std::string id;
  Check check = Check::none;
  int status = 0;
  std::string cut_short;  // why, if it did not end by itself: "was interrupted"
};

struct RerunRecord {
  std::vector<RerunAttempt> attempts;
  std::string declined;  // why there was none, or no second: "it read its standard input"
};

// `number` counts from 1.
std::string rerun_id(std::string_view run_id, size_t number);
bool is_rerun(std::string_view run_id);

std::string rerun_record_name(std::string_view run_id);
std::string encode_reruns(const RerunRecord& record);

// Empty if the file is missing or malformed, which costs the answer but never a finding.
RerunRecord read_reruns(const std::string& path);

}  // namespace cudawatch
