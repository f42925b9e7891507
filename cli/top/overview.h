#pragma once
#include "cli/top/activity.h"
#include "reports/report.h"

namespace cudawatch::top {

// All that one refresh shows.
struct Overview {
  std::string path;
  Report report;                     // live processes first; the gravest findings first, and then the newest
  std::vector<Activity> activities;  // one for each process
  size_t left_out = 0;               // processes that ended earlier
};

}  // namespace cudawatch::top
