#include "cli/top/followed_folder.h"

#include <algorithm>
#include <filesystem>

#include "core/text.h"
#include "reports/journal_files.h"
#include "reports/ranks.h"

namespace cudawatch::top {
namespace {

void put_newest_findings_first(Report& report) {
  const auto weight = [&](const ReportFinding& item) {
    const Occurrence& shown = item.occurrences.front();
    const ProcessReport& process = report.processes[shown.process];
    // A hang's time moves on while it lasts, so it goes by its start.
    return std::tuple(item.finding.severity, process.ending == Ending::running,
                      process.info.started_unix_ns + shown.time_ns - shown.lasted_ns);
  };
  std::stable_sort(report.findings.begin(), report.findings.end(),
                   [&](const ReportFinding& a, const ReportFinding& b) { return weight(a) > weight(b); });
}

}  // namespace

std::vector<std::string> FollowedFolder::search() {
  std::error_code error;
  const bool is_unmade = std::filesystem::status(path_, error).type() == std::filesystem::file_type::not_found;
  FoundJournals found = is_unmade ? FoundJournals() : find_journals({path_});
  std::map<std::string, FollowedJournal> present;
  for (const std::string& path : found.journals) {
    present.insert(journals_.extract(path));
    present.try_emplace(path, path);
  }
  journals_ = std::move(present);
  return std::move(found.unreadable);
}

Overview FollowedFolder::refresh(uint64_t now_unix_ns) {
  first_refresh_unix_ns_ = std::min(first_refresh_unix_ns_, now_unix_ns);
  Overview overview{.path = printable(path_), .report = {.unreadable = search()}};
  std::vector<FollowedJournal*> readable;
  std::vector<const Glance*> glances;
  for (auto& [path, journal] : journals_) {
    if (const Glance* glance = journal.glance(now_unix_ns)) {
      readable.push_back(&journal);
      glances.push_back(glance);
    }
  }

  FindingMerger findings;
  for (const size_t index : recent_processes(glances, first_refresh_unix_ns_))
    std::exchange(readable[index], nullptr)->add_to(overview, findings, symbolizer_);
  for (FollowedJournal* journal : readable) {
    if (journal == nullptr) continue;
    journal->put_away();
    ++overview.left_out;
  }

  Report& report = overview.report;
  for (const auto& [path, journal] : journals_) {
    if (!journal.problem().empty()) report.unreadable.push_back(journal.problem());
  }
  report.findings = std::move(findings).finish();
  explain_hangs_across_ranks(report);
  put_newest_findings_first(report);
  return overview;
}

bool FollowedFolder::may_change(uint64_t now_unix_ns) const {
  return std::any_of(journals_.begin(), journals_.end(),
                     [&](const auto& entry) { return entry.second.may_change(now_unix_ns); });
}

}  // namespace cudawatch::top
