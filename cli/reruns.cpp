#include "cli/reruns.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "cli/environment.h"
#include "cli/output_folder.h"
#include "cli/terminal.h"
#include "core/journal/format.h"
#include "core/process.h"
#include "reports/report_builder.h"
#include "reports/reruns/settle.h"

namespace cudawatch {
namespace {

constexpr size_t most_reruns = 2;

// A program that starts by cleaning the output folder would otherwise take the earlier journals with it.
class HeldJournals {
 public:
  void hold(const std::vector<std::string>& journals) {
    for (const std::string& path : journals) held_.emplace_back(path, open_regular_file(path));
  }

  void put_back() const {
    for (const auto& [path, file] : held_) {
      std::error_code ignored;
      if (!file || std::filesystem::exists(path, ignored)) continue;
      const std::string folder = path.parent_path();
      if (!make_folders(folder)) throw_file_error(folder, "create it");
      lseek(file.get(), 0, SEEK_SET);
      OutputFolder(folder).replace(path.filename(), read_all(file.get(), path.native(), max_journal_bytes));
    }
  }

 private:
  std::vector<std::pair<std::filesystem::path, Descriptor>> held_;
};

// Waiting after each launch stalls kernels that wait for each other, and the driver sometimes never begins a dump.
std::chrono::seconds longest_stall(const FirstRun& first) {
  return std::chrono::seconds(10) + 2 * std::chrono::ceil<std::chrono::seconds>(first.took);
}

std::chrono::steady_clock::duration time_limit(const FirstRun& first) {
  return std::chrono::minutes(2) + 10 * first.took;
}

// They would keep the GPU.
void kill_survivors(const Report& rerun) {
  for (const ProcessReport& process : rerun.processes) {
    if (process.ending == Ending::running && process_identity(process.info.pid) == process.info.identity)
      kill(static_cast<pid_t>(process.info.pid), SIGKILL);
  }
}

bool has_hung(const Report& report) {
  return std::ranges::any_of(report.findings, [](const ReportFinding& item) {
    return item.finding.rule == Rule::hang && item.finding.severity == Severity::error;
  });
}

std::string why_cut_short(const ChildResult& child, const FirstRun& first, const Report& rerun) {
  if (!child.started) return "could not be started";
  if (has_hung(rerun)) return "stalled on the device, and was stopped";
  if (!child.ran_out_of_time) return child.was_interrupted ? "was interrupted" : "";
  return text("was stopped after {}", duration_text(std::chrono::nanoseconds(time_limit(first)).count()));
}

std::pair<RerunAttempt, Report> run_again(const FirstRun& first, const std::string& id, Check check,
                                          HeldJournals& held) {
  const std::string log_name = id + ".log";
  const std::string log_path = text("{}/{}", first.folder, log_name);
  const Descriptor log(open(log_path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600));
  if (!log) throw_file_error(log_path, "create it");
  // Nobody would see its prompt.
  const Descriptor no_input(first.input.is_terminal() ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1);
  say(text("running the program again with {}; its output goes to {}/{}", flags_of(check), first.shown_folder,
           log_name));

  Roll roll;
  const ChildResult child =
      run_child(first.request.arguments, rerun_environment(first.variables, check, id, roll, longest_stall(first)),
                roll, Unattended{no_input.get(), log.get(), time_limit(first)});
  held.put_back();
  const FoundJournals found = roll.close(first.folder, id);
  held.hold(found.journals);
  Report rerun = report_of(found.journals, first.request.symbol_folders);
  rerun.unreadable.insert(rerun.unreadable.end(), found.unreadable.begin(), found.unreadable.end());
  if (child.ran_out_of_time) kill_survivors(rerun);
  return {RerunAttempt{id, check, child.status, why_cut_short(child, first, rerun)}, std::move(rerun)};
}

std::string_view why_not_again(const FirstRun& first, const Report& report) {
  const bool was_ended_for_a_hang = first.request.options.on_hang == OnHang::kill && has_hung(report) &&
                                    first.ending.status == 128 + SIGKILL && !first.ending.were_we_signalled;
  if ((first.ending.was_interrupted && !was_ended_for_a_hang) || is_asked_to_stop())
    return "it was interrupted by a signal";
  const auto names_a_descriptor = [](const std::string& word) {
    return contains(word, "/dev/fd/") || contains(word, "/proc/self/fd/");
  };
  if (std::ranges::any_of(first.request.arguments, names_a_descriptor))
    return "it was given a pipe, as by <(...), which can be read only once";
  return first.input.why_spent();
}

}  // namespace

void rerun_to_settle(const FirstRun& first, Report& report) {
  HeldJournals held;
  held.hold(first.journals);
  RerunRecord record;
  for (bool goes_on = true; goes_on && record.attempts.size() < most_reruns;) {
    const Check check = next_check(report, first.id);
    if (check == Check::none) return;
    record.declined = why_not_again(first, report);
    goes_on = record.declined.empty();
    if (goes_on) {
      const auto [attempt, rerun] = run_again(first, rerun_id(first.id, record.attempts.size() + 1), check, held);
      settle(report, first.id, attempt, rerun);
      record.attempts.push_back(attempt);
      goes_on = attempt.cut_short.empty();
    } else {
      decline(report, first.id, record.declined);
    }
    OutputFolder(first.folder).replace(rerun_record_name(first.id), encode_reruns(record));
  }
}

}  // namespace cudawatch
