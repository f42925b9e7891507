#include "reports/reruns/settle.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/kernel_name.h"
#include "core/rules/rerun.h"
#include "core/text.h"
#include "reports/journal_files.h"
#include "reports/report_builder.h"

namespace cudawatch {
namespace {

using Outcome = RerunResult::Outcome;

bool is_of_run(const ReportFinding& item, const Report& report, std::string_view run_id) {
  return std::ranges::any_of(item.occurrences, [&](const Occurrence& occurrence) {
    return report.processes[occurrence.process].info.run_id == run_id;
  });
}

Check check_for(const ReportFinding& item) {
  const auto is_untried = [&](Check check) { return std::ranges::count(item.reruns, check, &RerunResult::check) == 0; };
  const Check wanted = item.finding.settled_by;
  if (wanted == Check::none || is_untried(wanted)) return wanted;
  // Waiting after each launch hides a fault that needs kernels to overlap. A dump changes no timing.
  const bool dump_may_do = wanted == Check::sync && item.finding.rule == Rule::kernel_fault && is_untried(Check::dump);
  return dump_may_do ? Check::dump : Check::none;
}

std::string_view noun_for(const Finding& finding) { return finding.rule == Rule::hang ? "hang" : "fault"; }

bool could_be(const Finding& finding, const std::string& kernel) {
  if (finding.certain) return finding.kernel == kernel;
  return finding.suspects.empty() || std::ranges::count(finding.suspects, kernel) > 0;
}

bool could_be_the_same(const Finding& first, const Finding& again) {
  if (again.certain) return could_be(first, again.kernel);
  return again.suspects.empty() ||
         std::ranges::any_of(again.suspects, [&](const std::string& kernel) { return could_be(first, kernel); });
}

// The rerun's finding of that rule that says most about `item`. Ranks may each have a fault of their own.
const ReportFinding* counterpart(const ReportFinding& item, const Report& report, const Report& rerun) {
  const ProcessInfo& process = report.processes[item.occurrences.front().process].info;
  const auto fit = [&](const ReportFinding& again) {
    const bool has_its_process = std::ranges::any_of(again.occurrences, [&](const Occurrence& occurrence) {
      const ProcessInfo& other = rerun.processes[occurrence.process].info;
      return other.rank == process.rank && other.command == process.command;
    });
    return std::tuple(could_be_the_same(item.finding, again.finding), has_its_process, again.finding.certain);
  };
  const ReportFinding* best = nullptr;
  for (const ReportFinding& again : rerun.findings) {
    if (again.finding.rule == item.finding.rule && (best == nullptr || fit(again) > fit(*best))) best = &again;
  }
  // Without suspects to go by, only the process shows that it is the same fault.
  const bool is_unrelated = best != nullptr && !item.finding.certain && item.finding.suspects.empty() &&
                            report.processes.size() > 1 && !std::get<1>(fit(*best));
  return is_unrelated ? nullptr : best;
}

void take_the_culprit(ReportFinding& item, const ReportFinding& again) {
  const Finding first = std::exchange(item.finding, again.finding);
  Finding& finding = item.finding;
  finding.severity = first.severity;
  finding.topic = first.topic;
  finding.count = first.count;
  finding.later_errors = first.later_errors;
  for (const char* key : {"reported_by", "error", "error_code"}) {
    if (first.details.contains(key)) finding.details[key] = first.details[key];
  }
  item.stack = again.stack;
  item.related = again.related;
}

// The launch and its arguments stay those of the first run.
void take_what_the_dump_shows(Finding& finding, const Finding& again) {
  const auto shown = static_cast<ptrdiff_t>(std::min(again.dump_notes, again.notes.size()));
  finding.notes.insert(finding.notes.begin(), again.notes.begin(), again.notes.begin() + shown);
  if (!again.hint.empty()) finding.hint = again.hint;
  finding.settled_by = Check::none;
  if (!again.certain) return;
  finding.message = again.message;
  finding.details.insert(again.details.begin(), again.details.end());
}

std::pair<Outcome, std::string> compare(ReportFinding& item, const ReportFinding& again) {
  const Finding& found = again.finding;
  const std::string_view what = noun_for(found);
  if (!could_be_the_same(item.finding, found)) {
    return {Outcome::different, text("met {} instead, which may be another bug",
                                     found.certain ? text("a {} in {}", what, short_name(found.kernel))
                                                   : text("a {} among other kernels", what))};
  }
  if (!item.finding.certain && found.certain) {
    take_the_culprit(item, again);
    return {Outcome::settled, "named the kernel; the launch and the arguments shown are that run's"};
  }
  if (found.dump_notes > 0) {
    take_what_the_dump_shows(item.finding, found);
    return {Outcome::settled, "showed what happened on the device"};
  }
  const auto problem = found.details.find("dump_problem");
  const bool has_problem = problem != found.details.end() && problem->is_string();
  return {Outcome::no_further, has_problem ? "met the fault again, but its GPU core dump " + problem->get<std::string>()
                                           : text("met the {} again, but learnt no more", what)};
}

std::pair<Outcome, std::string> absence(const Finding& finding, const RerunAttempt& attempt, const Report& rerun) {
  if (!attempt.cut_short.empty()) return {Outcome::failed, attempt.cut_short};
  const bool is_whole = !rerun.processes.empty() && rerun.unreadable.empty() &&
                        std::ranges::none_of(rerun.processes, &ProcessReport::incomplete);
  if (!is_whole) return {Outcome::failed, text("exited with {}, and left no whole journal", attempt.status)};
  return {Outcome::not_repeated,
          text("exited with {}, and the {} did not come back", attempt.status, noun_for(finding))};
}

void add_result(ReportFinding& item, RerunResult result) {
  Finding& finding = item.finding;
  const auto command = finding.details.find("settle_with");
  // The hint of one that is still open offers --rerun.
  if (result.outcome != Outcome::settled && command != finding.details.end() && command->is_string()) {
    finding.hint = result.outcome == Outcome::not_repeated
                       ? "it may depend on timing or on changing input, so repeat this until it happens: "
                       : "to find out which: ";
    finding.hint += command->get<std::string>();
  }
  item.reruns.push_back(std::move(result));
}

}  // namespace

Check next_check(const Report& report, std::string_view run_id) {
  for (const ReportFinding& item : report.findings) {
    if (!item.known && is_of_run(item, report, run_id) && check_for(item) != Check::none) return check_for(item);
  }
  return Check::none;
}

std::string flags_of(Check check) {
  std::vector<std::string> flags;
  for (const auto& [name, value] : rules::options_of(check)) flags.push_back(text("--{} {}", name, value));
  return join(flags, " ");
}

void settle(Report& report, std::string_view run_id, const RerunAttempt& attempt, const Report& rerun) {
  for (ReportFinding& item : report.findings) {
    if (attempt.check == Check::none || check_for(item) != attempt.check || !is_of_run(item, report, run_id)) continue;
    const ReportFinding* again = counterpart(item, report, rerun);
    const auto [outcome, words] = again != nullptr ? compare(item, *again) : absence(item.finding, attempt, rerun);
    add_result(item, {attempt.check, outcome, attempt.id, text("a rerun with {} {}", flags_of(attempt.check), words)});
  }
}

void decline(Report& report, std::string_view run_id, std::string_view reason) {
  for (ReportFinding& item : report.findings) {
    const Check check = check_for(item);
    if (check == Check::none || !is_of_run(item, report, run_id)) continue;
    add_result(
        item,
        {check, Outcome::declined, {}, text("the program was not rerun with {}, because {}", flags_of(check), reason)});
  }
}

void settle_from_files(Report& report, const std::vector<std::string>& journals,
                       const std::vector<std::string>& rerun_journals, const std::vector<std::string>& symbol_folders) {
  std::set<std::pair<std::string, std::filesystem::path>> places;
  for (const std::string& journal : journals)
    places.emplace(run_of(journal), std::filesystem::path(journal).parent_path());
  for (const auto& [run_id, folder] : places) {
    const RerunRecord record = read_reruns(folder / rerun_record_name(run_id));
    for (const RerunAttempt& attempt : record.attempts) {
      std::vector<std::string> its_own;
      std::ranges::copy_if(rerun_journals, std::back_inserter(its_own),
                           [&](const std::string& journal) { return run_of(journal) == attempt.id; });
      // Only the first run's journals may have been named.
      if (its_own.empty()) its_own = journals_of_run(folder.empty() ? "." : folder, attempt.id);
      settle(report, run_id, attempt, report_of(its_own, symbol_folders));
    }
    if (!record.declined.empty()) decline(report, run_id, record.declined);
  }
}

}  // namespace cudawatch
