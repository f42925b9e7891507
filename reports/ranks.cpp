#include "reports/ranks.h"

#include <map>
#include <set>

#include "core/kernel_name.h"
#include "core/text.h"
#include "reports/formats/wording.h"

namespace cudawatch {
namespace {

constexpr uint64_t second_ns = 1'000'000'000;
constexpr size_t most_lines = 8;
constexpr int64_t most_ranks = 1 << 20;

using Ranks = std::set<int64_t>;

uint64_t end_of(const ProcessReport& process) { return process.info.started_unix_ns + process.duration_ns; }

std::string ranks_text(const Ranks& ranks) {
  return text("rank{} {}", ranks.size() > 1 ? "s" : "", ranges_text(ranks));
}

// A folder may hold several jobs, and a job's nodes have run ids of their own. So each rank is the process that
// started nearest to this one, of those that lived at the same time.
std::map<int64_t, size_t> job_of(const Report& report, const ProcessReport& own) {
  const auto distance = [&](const ProcessReport& other) {
    const auto [early, late] = std::minmax(own.info.started_unix_ns, other.info.started_unix_ns);
    const auto has_launched = [](const ContextReport& context) { return context.record.launches > 0; };
    return std::tuple(other.info.run_id != own.info.run_id, std::ranges::none_of(other.contexts, has_launched),
                      late - early);
  };
  std::map<int64_t, size_t> job;
  for (size_t index = 0; index < report.processes.size(); ++index) {
    const ProcessReport& other = report.processes[index];
    const bool overlaps = end_of(other) >= own.info.started_unix_ns && other.info.started_unix_ns <= end_of(own);
    if (!other.info.rank || other.info.ranks != own.info.ranks || !(overlaps || other.info.run_id == own.info.run_id))
      continue;
    size_t& best = job.try_emplace(*other.info.rank, index).first->second;
    if (distance(other) < distance(report.processes[best])) best = index;
  }
  return job;
}

// What the ranks were doing at one moment of one hang.
class HangMoment {
 public:
  HangMoment(const Report& report, const ReportFinding& hang) : report_(report), hang_(hang) {
    const Occurrence& shown = hang.occurrences.front();
    // Just before its end, when the late rank has not come yet, and ranks that are killed together are all there.
    unix_ns_ =
        report.processes[shown.process].info.started_unix_ns + shown.time_ns - std::min(shown.lasted_ns / 2, second_ns);
    for (const ReportFinding& item : report.findings) {
      if (item.finding.rule != Rule::hang) continue;
      for (const Occurrence& each : item.occurrences) {
        const uint64_t end = report.processes[each.process].info.started_unix_ns + each.time_ns;
        if (unix_ns_ <= end && end <= unix_ns_ + each.lasted_ns &&
            (&item == &hang || !stuck_in_.contains(each.process)))
          stuck_in_[each.process] = &item;
      }
    }
  }

  // Empty if it is waiting in the same collective.
  std::string doing(size_t index) const {
    if (const auto stuck = stuck_in_.find(index); stuck != stuck_in_.end()) {
      const ReportFinding& item = *stuck->second;
      return &item == &hang_
                 ? ""
                 : stuck_elsewhere(item.finding.kernel.empty() ? "other work" : short_name(item.finding.kernel),
                                   *item.stack);
    }
    const ProcessReport& process = report_.processes[index];
    if (unix_ns_ < process.info.started_unix_ns) return "had not begun to use CUDA";
    const uint64_t then_ns = unix_ns_ - process.info.started_unix_ns;
    // It may have joined too late to have a finding of its own.
    for (const ContextReport& context : process.contexts) {
      for (const StreamReport& stream : context.streams) {
        if (stream.record.state != StreamState::running || stream.record.is_collective == 0 ||
            end_of(process) > unix_ns_ + stream.record.running_ns + 2 * second_ns ||
            then_ns > process.duration_ns + 2 * second_ns) {
          continue;
        }
        const bool is_same = stream.stack->origin().call_site == hang_.stack->origin().call_site;
        return is_same ? "" : stuck_elsewhere(stream.work, *stream.stack);
      }
    }
    return outside_collectives(process, then_ns);
  }

 private:
  static std::string stuck_elsewhere(std::string_view work, const CallStack& stack) {
    return text("was stuck in {} instead, launched at {}", work, site_text(stack));
  }

  static std::string outside_collectives(const ProcessReport& process, uint64_t then_ns) {
    const auto covers = [&](const CallReport& call) { return call.from_ns <= then_ns && then_ns <= call.to_ns; };
    const auto pause = std::ranges::find_if(process.pauses, covers);
    const CallReport* last = pause != process.pauses.end() ? &*pause
                             : process.threads.empty()     ? nullptr
                                                           : process.threads.data();
    const std::string call = last != nullptr ? text("{} at {}", last->api, site_text(*last->stack)) : "not seen";
    if (then_ns > process.duration_ns) {
      return text("had ended ({}); its last CUDA call was {}", ending_text(process), call);
    }
    if (last == nullptr || !covers(*last)) {
      return process.ending == Ending::exited ? "was busy with other CUDA work"
                                              : text("was busy with other CUDA work, most lately {}", call);
    }
    const std::string length = duration_text(last->to_ns - last->from_ns);
    return last->is_inside ? text("waited for {} in {}", length, call)
                           : text("made no CUDA call for {}; its last was {}", length, call);
  }

  const Report& report_;
  const ReportFinding& hang_;
  uint64_t unix_ns_ = 0;
  std::map<size_t, const ReportFinding*> stuck_in_;  // by process
};

void explain(const Report& report, ReportFinding& hang) {
  const ProcessReport& own = report.processes[hang.occurrences.front().process];
  if (!own.info.rank) return;
  const HangMoment moment(report, hang);
  const std::map<int64_t, size_t> job = job_of(report, own);
  Ranks waiting{*own.info.rank}, missing, unseen;
  std::vector<std::string> lines;
  for (const auto& [rank, process] : job) {
    const std::string doing = rank == own.info.rank ? "" : moment.doing(process);
    (doing.empty() ? waiting : missing).insert(rank);
    if (!doing.empty() && lines.size() < most_lines) lines.push_back(text("rank {} {}", rank, doing));
  }
  for (int64_t rank = 0; rank < std::min(own.info.ranks.value_or(0), most_ranks); ++rank) {
    if (!job.contains(rank)) unseen.insert(rank);
  }

  Finding& finding = hang.finding;
  std::string summary = text("{} waited here", ranks_text(waiting));
  if (!missing.empty()) summary += text("; {} did not", ranks_text(missing));
  lines.insert(lines.begin(), summary);
  if (!unseen.empty()) lines.push_back(text("this report has no journal of {}", ranks_text(unseen)));
  finding.notes.insert(finding.notes.begin(), lines.begin(), lines.end());
  finding.details.update({{"waiting_ranks", waiting}, {"missing_ranks", missing}, {"unseen_ranks", unseen}});
  if (!missing.empty()) {
    finding.hint = text("see what holds up {}, since every rank must reach the same collectives in the same order",
                        ranks_text(missing));
  } else if (!unseen.empty()) {
    finding.hint = "gather every rank's journal in one folder, and run `cudawatch report` on it";
  } else if (waiting.size() > 1) {
    finding.hint = "all ranks are in it, so run with NCCL_DEBUG=WARN to check their sizes, their group and the network";
  }
}

}  // namespace

void explain_hangs_across_ranks(Report& report) {
  for (ReportFinding& item : report.findings) {
    if (item.finding.rule == Rule::hang && item.finding.is_collective) explain(report, item);
  }
}

}  // namespace cudawatch
