// `report` and `check`: they print the same, and differ in their exit status.
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "reports/files.h"
#include "reports/formats/formats.h"
#include "reports/formats/wording.h"
#include "reports/gate/gate.h"
#include "reports/journal_files.h"
#include "reports/report_builder.h"
#include "reports/reruns/settle.h"

namespace cudawatch {
namespace {

// The library makes the output folder only when CUDA is used. A path given alone stands for it too, but among others
// a missing one is a mistake.
std::vector<std::string> take_unmade_output(std::vector<std::string>& paths, const std::string& output) {
  namespace fs = std::filesystem;
  std::error_code error;
  const auto normal = [&](const std::string& path) { return (fs::absolute(path, error) / "").lexically_normal(); };
  const bool is_alone = paths.size() == 1;
  std::vector<std::string> unmade;
  std::erase_if(paths, [&](const std::string& path) {
    if (fs::symlink_status(path, error).type() != fs::file_type::not_found) return false;
    if (!is_alone && normal(path) != normal(output)) return false;
    unmade.push_back(path);
    return true;
  });
  return unmade;
}

std::vector<std::string> journals_asked_for(const Request& request, std::vector<std::string>& unreadable,
                                            std::vector<std::string>& of_reruns) {
  std::vector<std::string> paths = request.arguments;
  const std::vector<std::string> unmade = take_unmade_output(paths, request.options.output);
  FoundJournals found = find_journals(paths);
  for (const std::string& path : unmade) found.empty_folders.push_back(printable(path));

  unreadable = std::move(found.unreadable);
  for (const std::string& folder : found.empty_folders) {
    if (request.options.allow_no_cuda) {
      say(text("there is no journal in {}", folder));
    } else {
      unreadable.push_back(
          text("no CUDA process was watched, or the path is wrong: there is no journal in {}; give --allow-no-cuda if "
               "that is expected",
               folder));
    }
  }
  // A rerun is read as a run of its own only if it is asked for, by its id or as one file.
  const bool is_one_file = found.journals == request.arguments && found.journals.size() == 1;
  of_reruns = take_reruns(found.journals, is_one_file ? run_of(request.arguments.front()) : request.run);
  return request.run.empty() ? found.journals : select_run(std::move(found.journals), request.run);
}

Report print_report(const Request& request) {
  const Gate gate = load_gate(request.options);
  std::vector<std::string> unreadable, of_reruns;
  const std::vector<std::string> journals = journals_asked_for(request, unreadable, of_reruns);
  Report report = report_of(journals, request.symbol_folders, ProgressLine());
  report.unreadable.insert(report.unreadable.end(), unreadable.begin(), unreadable.end());
  apply_gate(gate, report);
  // A suppression has to match the finding as the gate sees it.
  if (request.format != "suppressions") settle_from_files(report, journals, of_reruns, request.symbol_folders);

  // With nothing to show, CI formats still carry the reason.
  const bool is_text = request.format == "text";
  if (!is_text || !report.processes.empty() || report.verdict.passed()) {
    const auto format = std::find_if(all_formats.begin(), all_formats.end(),
                                     [&](const Format& candidate) { return candidate.name == request.format; });
    const std::string rendered = format->render(report, {wants_colour(STDOUT_FILENO), request.source_root});
    if (!print(STDOUT_FILENO, rendered)) throw_file_error("standard output", "write the report");
  }
  if (!is_text && report.runs.size() > 1) say(runs_text(report));
  for (const std::string& obstacle : report.verdict.obstacles) say(obstacle);
  return report;
}

}  // namespace

int report_command(const Request& request) {
  const Report report = print_report(request);
  const bool nothing_to_read = report.processes.empty() && !report.verdict.passed();
  return nothing_to_read || !report.unreadable.empty() ? status_unreadable : 0;
}

int check_command(const Request& request) {
  const Report report = print_report(request);
  if (!report.verdict.obstacles.empty()) return status_unreadable;
  return report.verdict.violations > 0 ? status_violation : 0;
}

}  // namespace cudawatch
