#include "cli/top/recent.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace cudawatch::top {

std::vector<size_t> recent_processes(const std::vector<const Glance*>& all, uint64_t since_unix_ns) {
  const auto has_ended = [&](size_t index) { return all[index]->ending != Ending::running; };
  std::vector<size_t> latest_first(all.size());
  std::iota(latest_first.begin(), latest_first.end(), 0);
  std::stable_sort(latest_first.begin(), latest_first.end(), [&](size_t a, size_t b) {
    return std::pair(!has_ended(a), all[a]->end_unix_ns()) > std::pair(!has_ended(b), all[b]->end_unix_ns());
  });

  // A job's nodes have run ids of their own, so a job is known by its size and its time.
  using JobSize = std::optional<int64_t>;
  std::map<JobSize, uint64_t> job_starts;
  std::set<std::pair<JobSize, int64_t>> ranks;
  std::set<std::string_view> runs;
  std::vector<size_t> shown;
  size_t others = 0;
  for (const size_t index : latest_first) {
    const ProcessInfo& info = all[index]->info;
    if (!has_ended(index) || shown.empty()) {
      runs.insert(info.run_id);
      since_unix_ns = std::min(since_unix_ns, info.started_unix_ns);
      if (info.rank) {
        uint64_t& start = job_starts.try_emplace(info.ranks, UINT64_MAX).first->second;
        start = std::min(start, info.started_unix_ns);
        ranks.emplace(info.ranks, *info.rank);
      }
      shown.push_back(index);
      continue;
    }
    const auto was_there = [&](uint64_t from_ns) {
      return all[index]->end_unix_ns() >= from_ns || runs.contains(info.run_id);
    };
    const auto job = job_starts.find(info.ranks);
    const bool is_missing_rank =
        job != job_starts.end() && was_there(job->second) && info.rank && ranks.emplace(info.ranks, *info.rank).second;
    if (is_missing_rank || (was_there(since_unix_ns) && ++others <= most_ended_processes)) shown.push_back(index);
  }

  // Live rows keep their places from one refresh to the next.
  const auto place = [&](size_t index) {
    const ProcessInfo& info = all[index]->info;
    const uint64_t time = has_ended(index) ? UINT64_MAX - all[index]->end_unix_ns() : info.started_unix_ns;
    return std::tuple(has_ended(index), !info.rank, info.ranks, info.rank, time, index);
  };
  std::sort(shown.begin(), shown.end(), [&](size_t a, size_t b) { return place(a) < place(b); });
  return shown;
}

}  // namespace cudawatch::top
