#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/fatal_signal.h"
#include "cli/next_step.h"
#include "cli/output_folder.h"
#include "cli/reruns.h"
#include "cli/terminal.h"
#include "reports/formats/formats.h"
#include "reports/formats/summary.h"
#include "reports/formats/wording.h"
#include "reports/gate/gate.h"
#include "reports/journal_files.h"
#include "reports/report_builder.h"
#include "reports/reruns/settle.h"

namespace cudawatch {
namespace {

// The folder that was asked for or, if that cannot be written, a temporary one.
class RunFolder {
 public:
  explicit RunFolder(const std::string& wanted) : shown_(wanted) {
    std::error_code error;
    path_ = std::filesystem::absolute(wanted, error);
    const std::string problem = error ? error.message() : why_unwritable(path_);
    if (problem.empty()) return;
    try {
      shown_ = path_ = make_temporary_folder();
      temporary_ = true;
      say(text("cannot write to {} ({}), so the journals and reports go to {}", wanted, problem, path_));
    } catch (const FileError& failure) {
      say(text("cannot write to {} ({}), so there will be no report; {}", wanted, problem, failure.what()));
    }
  }
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  // Removes only an empty one.
  ~RunFolder() {
    if (temporary_) rmdir(path_.c_str());
  }

  const std::string& path() const { return path_; }
  const std::string& shown() const { return shown_; }

 private:
  std::string shown_;
  std::string path_;
  bool temporary_ = false;
};

struct ReportFile {
  const char* extension;
  std::string (*render)(const Report&, const Rendering&);
};
constexpr std::array report_files{ReportFile{"txt", render_text}, ReportFile{"json", render_json},
                                  ReportFile{"html", render_html}};

// If this run ends with no report, an earlier one's must not pass for it.
void remove_earlier_reports(const Options& options) {
  if (is_planted_symlink(options.output)) return;
  for (const ReportFile& file : report_files) {
    unlink(text("{}/{}", options.output, report_name(options.output, file.extension, options)).c_str());
  }
}

// Returns the page's path, or nothing once it has said why the files could not be written.
std::string write_files(const Report& report, const Request& request, const RunFolder& folder) {
  const Rendering rendering{.source_root = request.source_root};
  try {
    // Every journal may be in another folder.
    if (!make_folders(folder.path())) throw_file_error(folder.path(), "create it");
    const OutputFolder output(folder.path());
    for (const ReportFile& file : report_files) {
      const std::string name = report_name(folder.path(), file.extension, request.options);
      output.replace(name, file.render(report, rendering));
      if (name != text("report.{}", file.extension))
        say(text("report.{} is the baseline or the suppressions, so this run's is {}", file.extension, name));
    }
    return std::filesystem::path(folder.shown()) / report_name(folder.path(), "html", request.options);
  } catch (const FileError& error) {
    say(error.what());
    return {};
  }
}

// The files come first: a closed terminal must not cost them.
void publish(const Report& report, const Request& request, const RunFolder& folder) {
  if (report.processes.empty()) {
    for (const std::string& obstacle : report.verdict.obstacles) say(obstacle);
    return;
  }
  const std::string page = write_files(report, request, folder);
  print(STDERR_FILENO, render_summary(report, page, wants_colour(STDERR_FILENO)));
}

Report judge(const Request& request, const Gate& gate, const FoundJournals& found) {
  Report report = report_of(found.journals, request.symbol_folders, ProgressLine());
  report.unreadable.insert(report.unreadable.end(), found.unreadable.begin(), found.unreadable.end());
  apply_gate(gate, report);
  return report;
}

// Whatever becomes of a rerun, the first run has its report.
void rerun_if_useful(const FirstRun& first, Report& report, const RunFolder& folder) {
  if (next_check(report, first.id) == Check::none) return;
  write_files(report, first.request, folder);
  try {
    rerun_to_settle(first, report);
  } catch (const std::exception& error) {
    say(error);
  }
}

int status_of(const Verdict& verdict, const Options& options) {
  // --error-exitcode 0 waives violations, but not a run that could not be judged.
  const int on_violation = options.error_exitcode.value_or(status_violation);
  if (verdict.violations > 0 && on_violation != 0) return on_violation;
  return verdict.obstacles.empty() ? 0 : status_run_failed;
}

}  // namespace

int run_command(const Request& request) {
  remove_earlier_reports(request.options);
  const Gate gate = load_gate(request.options);
  const std::string library = library_path();
  const RunFolder folder(request.options.output);
  const std::string run_id = new_run_id();
  std::optional<StandardInput> input;
  if (request.options.rerun) input.emplace();
  Roll roll;

  const Variables variables = watch_environment(request, library, folder.path(), run_id, roll);
  const auto start = std::chrono::steady_clock::now();
  const ChildResult child = run_child(request.arguments, variables, roll);
  const auto took = std::chrono::steady_clock::now() - start;
  if (!child.started) return child.status;
  if (child.signal != 0) say(text("the program ended by signal {} ({})", child.signal, strsignal(child.signal)));

  int status = status_run_failed;
  try {
    const FoundJournals found = roll.close(folder.path(), run_id);
    record_fatal_signal(child, found.journals);
    Report report = judge(request, gate, found);
    if (input) {
      rerun_if_useful({request, variables, *input, run_id, folder.path(), folder.shown(), found.journals, child, took},
                      report, folder);
    }
    publish(report, request, folder);
    if (const std::string line = deep_check_to_try(child, report, request.options); !line.empty()) say(line);
    status = status_of(report.verdict, request.options);
  } catch (const std::exception& error) {
    say(error);
  }
  if (child.status != 0 && child.signal == 0) say(text("the program exited with {}", child.status));
  return child.status != 0 ? child.status : status;
}

}  // namespace cudawatch
