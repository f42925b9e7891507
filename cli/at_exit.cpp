// What the bare library runs as its process exits.
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "cli/commands.h"
#include "cli/output_folder.h"
#include "cli/terminal.h"
#include "core/journal/reader.h"
#include "reports/formats/formats.h"
#include "reports/formats/summary.h"
#include "reports/gate/gate.h"
#include "reports/journal_files.h"
#include "reports/report_builder.h"

namespace cudawatch {
namespace {

constexpr uint64_t max_piped_bytes = 4 * GiB;

timespec now() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return time;
}

// A bad file is named and left out, so that the findings still get printed.
Gate usable_gate(const Options& options) {
  std::vector<std::string> bad_files;
  const auto load_without = [&](std::string Options::*other) {
    Options one = options;
    (one.*other).clear();
    try {
      return load_gate(one);
    } catch (const FileError& error) {
      bad_files.emplace_back(error.what());
      return Gate{};
    }
  };
  return {options, load_without(&Options::baseline).suppressions, load_without(&Options::suppressions).baseline,
          bad_files};
}

// Each exit rewrites the files for the whole run. They are dated by when their journals were read, so of many ranks
// that exit together, those that another has already covered do nothing. Returns the text report's path.
std::string write_run_files(const std::string& journal, const Report& own, const Gate& gate, const timespec& finished) {
  const std::filesystem::path parent = std::filesystem::path(journal).parent_path();
  const std::string folder = parent.empty() ? "." : parent;
  const OutputFolder output(folder);
  output.lock();
  const timespec as_of = now();
  const std::string json_name = report_name(folder, "json", gate.options);
  const std::string text_name = report_name(folder, "txt", gate.options);
  if (output.modified_between(json_name, finished, as_of)) return parent / text_name;

  std::optional<Report> merged;
  const std::vector<std::string> journals = journals_of_run(folder, own.runs.front().id);
  if (journals.size() > 1) {
    merged = report_of(journals);
    apply_gate(gate, *merged);
  }
  const Report& report = merged ? *merged : own;
  output.replace(text_name, render_text(report, {}), as_of);
  output.replace(json_name, render_json(report, {}), as_of);
  return parent / text_name;
}

}  // namespace

int at_exit_command(const Request& request) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const timespec finished = now();
  const std::string& journal = request.arguments.front();
  const bool piped = journal == "-";
  ReportBuilder builder;
  try {
    builder.add(
        piped ? parse_journal(read_all(STDIN_FILENO, "standard input", max_piped_bytes)) : read_journal(journal),
        piped ? "" : journal);
  } catch (const JournalError& error) {
    say(text("{}: {}", piped ? "standard input" : journal, error.what()));
    return status_unreadable;
  }
  Report report = std::move(builder).finish();

  const Gate gate = usable_gate(request.options);
  apply_gate(gate, report);
  std::string file;
  try {
    if (!piped) file = write_run_files(journal, report, gate, finished);
  } catch (const std::exception& error) {
    say(error);
  }
  print(STDERR_FILENO, render_summary(report, file, wants_colour(STDERR_FILENO)));
  if (!gate.bad_files.empty()) return status_bad_gate_file;
  return report.verdict.passed() ? 0 : status_violation;
}

}  // namespace cudawatch
