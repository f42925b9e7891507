#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/output_folder.h"
#include "cli/terminal.h"
#include "reports/formats/formats.h"
#include "reports/formats/wording.h"
#include "reports/gate/gate.h"
#include "reports/journal_files.h"
#include "reports/report_builder.h"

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

// The files come first: a closed terminal must not cost them.
void publish(const Report& report, const Request& request, const RunFolder& folder) {
  const Rendering rendering{.source_root = request.source_root};
  std::string outcome;
  try {
    // Every journal may be in another folder.
    if (!make_folders(folder.path())) throw_file_error(folder.path(), "create it");
    const OutputFolder output(folder.path());
    std::vector<std::string> names;
    for (const ReportFile& file : report_files) {
      names.push_back(report_name(folder.path(), file.extension, request.options));
      output.replace(names.back(), file.render(report, rendering));
    }
    outcome = text("wrote {}, {} and {} in {}", names[0], names[1], names[2], folder.shown());
  } catch (const FileError& error) {
    outcome = error.what();
  }
  print(STDERR_FILENO, render_text(report, {.colour = wants_colour(STDERR_FILENO)}));
  say(outcome);
}

int judge(const Request& request, const Gate& gate, const RunFolder& folder, const FoundJournals& found) {
  Report report = report_of(found.journals, request.symbol_folders, ProgressLine());
  report.unreadable.insert(report.unreadable.end(), found.unreadable.begin(), found.unreadable.end());
  apply_gate(gate, report);
  const Verdict& verdict = report.verdict;
  if (report.processes.empty()) {
    for (const std::string& obstacle : verdict.obstacles) say(obstacle);
  } else {
    publish(report, request, folder);
  }
  // --error-exitcode 0 waives violations, but not a run that could not be judged.
  const int on_violation = request.options.error_exitcode.value_or(status_violation);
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
  Roll roll;

  const ChildResult child =
      run_child(request.arguments, watch_environment(request, library, folder.path(), run_id, roll), roll);
  if (!child.started) return child.status;
  if (child.signal != 0) say(text("the program ended by signal {} ({})", child.signal, strsignal(child.signal)));

  int status = status_run_failed;
  try {
    status = judge(request, gate, folder, roll.close(folder.path(), run_id));
  } catch (const std::exception& error) {
    say(error);
  }
  if (child.status != 0 && child.signal == 0) say(text("the program exited with {}", child.status));
  return child.status != 0 ? child.status : status;
}

}  // namespace cudawatch
