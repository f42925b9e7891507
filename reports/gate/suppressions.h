#pragma once
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/text.h"
#include "reports/report.h"

namespace cudawatch {

constexpr uint64_t max_suppressions_bytes = 1 * MiB;

struct Suppression {
  std::optional<Rule> rule;  // if empty, any but budget
  std::string pattern;       // in lower case
  std::string text;          // "rule:pattern"
  size_t line = 0;
};

// Throws FileError with `file`, the line and the cause.
std::vector<Suppression> parse_suppressions(std::string_view bytes, std::string_view file);

// What a pattern may match. The callers of the call site are left out: one finding stands for all of them, so
// matching one would hide the others.
std::set<std::string> names_of(const ReportFinding& item);

// What a pattern must spell out. With wildcards, leak:*memory* would match the topic of every leak.
std::set<std::string> exact_names_of(const ReportFinding& item);

// The narrowest line that matches the finding and survives a rebuild. A comment ends one that matches much more.
std::string suppression_for(const ReportFinding& item);

}  // namespace cudawatch
