#include "shim/checks/coverage_notes.h"

#include <algorithm>

#include "core/rules/failed_call.h"
#include "shim/platform/errors.h"

namespace cudawatch {
namespace {

constexpr size_t named_kernels = 8;

}  // namespace

Finding CoverageNotes::note_of(const SkipReason& reason, const Tally& tally) {
  const std::string counted = count_text(tally.count, reason.singular, reason.plural);
  Finding note = make_finding(Rule::coverage, text("{} {}", counted, reason.what), std::string(reason.hint));
  note.topic = reason.topic;
  if (tally.kernels.empty()) return note;
  note.notes.push_back("among the kernels: " + join(tally.kernels, ", "));
  note.details["kernels"] = tally.kernels;
  return note;
}

void CoverageNotes::count(const SkipReason& reason, std::string_view kernel) {
  const auto tallies = tallies_.lock();
  Tally& tally = (*tallies)[&reason];
  std::vector<std::string>& kernels = tally.kernels;
  if (!kernel.empty() && kernels.size() < named_kernels && std::ranges::find(kernels, kernel) == kernels.end()) {
    kernels.emplace_back(kernel);
  }
  if (++tally.count == 1) {
    tally.note = findings_.report(note_of(reason, tally));
    tally.stated = 1;
  } else {
    findings_.note_coverage(reason.topic, {});
  }
}

void CoverageNotes::restate() {
  const auto tallies = tallies_.lock();
  for (auto& [reason, tally] : *tallies) {
    if (std::exchange(tally.stated, tally.count) != tally.count) findings_.revise(tally.note, note_of(*reason, tally));
  }
}

bool CircuitBreaker::passes(CUresult result, std::string_view step) {
  if (result == CUDA_SUCCESS) return true;
  const bool context_is_dead =
      is_fatal(result) || result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_DEINITIALIZED;
  // The last is what any call gives inside a stream callback.
  if (!context_is_dead && result != CUDA_ERROR_NOT_PERMITTED && !tripped_.exchange(true)) {
    findings_.note_coverage(check_,
                            text("{} was turned off, because {} failed with {}", check_, step, error_name(result)));
  }
  return false;
}

}  // namespace cudawatch
