#include "reports/report_builder.h"

#include <algorithm>
#include <map>

#include "core/journal/reader.h"
#include "core/text.h"
#include "reports/dump/refine.h"
#include "reports/process_summary.h"
#include "reports/ranks.h"

namespace cudawatch {
namespace {

std::vector<RunReport> runs_of(const std::vector<ProcessReport>& processes) {
  std::map<std::string, RunReport> by_id;
  for (const ProcessReport& process : processes) {
    const ProcessInfo& info = process.info;
    RunReport& run = by_id.try_emplace(info.run_id, RunReport{info.run_id, info.started_unix_ns}).first->second;
    run.started_unix_ns = std::min(run.started_unix_ns, info.started_unix_ns);
    ++run.processes;
  }
  std::vector<RunReport> runs;
  runs.reserve(by_id.size());
  for (const auto& [id, run] : by_id) runs.push_back(run);
  std::stable_sort(runs.begin(), runs.end(),
                   [](const RunReport& a, const RunReport& b) { return a.started_unix_ns < b.started_unix_ns; });
  return runs;
}

}  // namespace

void ReportBuilder::add(Snapshot snapshot, std::string_view journal) {
  snapshot = refined_by_dump(std::move(snapshot), journal);
  Symbolizer::Stacks stacks(symbolizer_, snapshot);
  for (Finding& finding : findings_of(snapshot, stacks)) {
    findings_.add(std::move(finding), report_.processes.size(), snapshot, stacks);
  }
  report_.processes.push_back(summarise(snapshot, stacks, expected_));
  report_.processes.back().journal = printable(journal);
}

void ReportBuilder::add_journal(const std::string& path) {
  try {
    add(read_journal(path), path);
  } catch (const JournalError& error) {
    report_.unreadable.push_back(printable(text("{}: {}", path, error.what())));
  }
}

Report ReportBuilder::finish() && {
  report_.findings = std::move(findings_).finish();
  explain_hangs_across_ranks(report_);
  report_.runs = runs_of(report_.processes);
  report_.symbol_problems = symbolizer_.problems();
  return std::move(report_);
}

Report report_of(const std::vector<std::string>& journals, const std::vector<std::string>& symbol_folders,
                 const Progress& progress) {
  ReportBuilder builder(journals.size(), symbol_folders);
  size_t done = 0;
  for (const std::string& journal : journals) {
    builder.add_journal(journal);
    if (progress) progress(++done, journals.size());
  }
  return std::move(builder).finish();
}

}  // namespace cudawatch
