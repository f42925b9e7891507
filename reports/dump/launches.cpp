#include "reports/dump/launches.h"

#include <set>

#include "core/kernel_name.h"
#include "core/text.h"

namespace cudawatch {
namespace {

constexpr size_t max_other_sites = 8;

bool may_be(const DeviceFault& fault, const std::string& symbol) {
  return std::find(fault.kernels.begin(), fault.kernels.end(), symbol) != fault.kernels.end();
}

bool has_size(const DeviceFault& fault, const Dim3& grid, const Dim3& block) {
  return !fault.size || (fault.size->grid == grid && fault.size->block == block);
}

bool may_be_at_far_edge(const DeviceFault& fault, const Dim3& grid) {
  if (!fault.thread || grid.volume() == 1) return true;
  const auto is_last = [&](size_t axis) { return grid[axis] > 1 && fault.thread->block[axis] + 1 == grid[axis]; };
  return is_last(0) || is_last(1) || is_last(2);
}

BlamedLaunch first_launch(const KernelSnapshot& kernel, const ConfigurationRecord& record) {
  Finding finding = make_finding(Rule::kernel_fault, {});
  finding.context = kernel.record.context;
  finding.stack = record.first_stack;
  finding.stack_label = "first launched as " + shape_text(record.shape);
  finding.label_has_shape = true;
  return {kernel.symbol, std::move(finding)};
}

}  // namespace

std::vector<BlamedLaunch> matching_candidates(const Finding& suspects, const DeviceFault& fault) {
  std::vector<BlamedLaunch> launches;
  for (const DumpCandidate& candidate : suspects.candidates) {
    if (!may_be(fault, candidate.symbol) || !has_size(fault, candidate.grid, candidate.block)) continue;
    Finding& finding = launches.emplace_back(BlamedLaunch{candidate.symbol, candidate.finding}).finding;
    if (candidate.edge_clue.empty() || !may_be_at_far_edge(fault, candidate.grid)) continue;
    finding.notes.push_back(candidate.edge_clue);
    finding.details["clues"].push_back(candidate.edge_clue);
    if (finding.hint.empty()) finding.hint = candidate.edge_hint;
  }
  return launches;
}

std::vector<BlamedLaunch> first_launches(const DeviceFault& fault, const Snapshot& snapshot) {
  std::vector<BlamedLaunch> launches;
  std::vector<BlamedLaunch> of_other_sizes;
  for (const ConfigurationRecord& record : snapshot.configurations) {
    const KernelSnapshot& kernel = snapshot.kernels[index_of(record.kernel)];
    const bool always_refused = record.launches == 0 && record.refused != 0;
    if (always_refused || !may_be(fault, kernel.symbol)) continue;
    if (has_size(fault, record.shape.grid, record.shape.block)) {
      launches.push_back(first_launch(kernel, record));
      if (record.launches > 1)
        launches.back().finding.notes.emplace_back("the launch that faulted may be a later one, from elsewhere");
    } else if (of_other_sizes.empty()) {
      of_other_sizes.push_back(first_launch(kernel, record));
      of_other_sizes.back().finding.notes.push_back(
          text("the launch that faulted was another one, as {}", shape_text({fault.size->grid, fault.size->block})));
    }
  }
  return launches.empty() ? of_other_sizes : launches;
}

Finding finding_among(const std::vector<BlamedLaunch>& launches) {
  Finding finding = launches.front().finding;
  if (launches.size() == 1) return finding;
  std::set<StackId> sites{finding.stack};
  std::vector<RelatedStack> others;
  for (const BlamedLaunch& launch : launches) {
    if (!sites.insert(launch.finding.stack).second || others.size() == max_other_sites) continue;
    const std::string& label = launch.finding.stack_label;
    others.push_back({"or " + (label.empty() ? "launched" : label), launch.finding.stack});
  }
  finding.related.insert(finding.related.begin(), others.begin(), others.end());
  const std::string places = sites.size() == 1 ? "this place" : text("{} places", sites.size());
  finding.notes.insert(finding.notes.begin(),
                       text("the kernel is certain, but the launch is one of {} from {}; the first is described here",
                            launches.size(), places));
  return finding;
}

}  // namespace cudawatch
