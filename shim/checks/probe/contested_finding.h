#pragma once
#include <algorithm>

#include "core/model/finding_log.h"
#include "core/model/launch.h"

namespace cudawatch {

// A finding that blames a launch for a change to memory. Launches on other streams may turn out to have seen it too.
struct ContestedFinding {
  // While such a launch is in flight, what is printed at once must not state the blame as a fact.
  static ContestedFinding report(FindingLog& findings, const Finding& finding, const Launch& launch,
                                 bool is_contested) {
    if (!is_contested) return {findings.report(finding), {launch}};
    Finding hedged = finding;
    hedged.message += ", unless a launch on another stream did";
    const FindingLog::Handle handle = findings.report(std::move(hedged));
    findings.revise(handle, finding);
    return {handle, {launch}};
  }

  // False if its kernel is among them already.
  bool add_candidate(const Launch& candidate) {
    if (std::ranges::count(launches, candidate.kernel, &Launch::kernel) > 0) return false;
    launches.push_back(candidate);
    return true;
  }

  FindingLog::Handle handle = nullptr;
  std::vector<Launch> launches;
};

}  // namespace cudawatch
