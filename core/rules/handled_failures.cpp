#include "core/rules/handled_failures.h"

namespace cudawatch::rules {
namespace {

// A compiler may lay out one retry loop as two calls, which only their source lines show to be the same. A program may
// send all its allocations through one line, so for those its callers must be the same too.
bool is_same_place(const Finding& finding, StackId retry, const OriginOf& origin) {
  if (retry == finding.stack) return true;
  if (retry == StackId::none || finding.stack == StackId::none) return false;
  const Origin failed = origin(finding.stack);
  const Origin succeeded = origin(retry);
  return finding.rule == Rule::out_of_memory ? failed.call_path == succeeded.call_path
                                             : failed.call_site == succeeded.call_site;
}

}  // namespace

void excuse_if_handled(Finding& finding, const Snapshot& snapshot, const OriginOf& origin) {
  uint64_t retried = 0;
  for (const Retry& retry : finding.retries) retried += is_same_place(finding, retry.stack, origin) ? retry.count : 0;
  // Version 1 lowered these as the program ran.
  const bool was_lowered = finding.rule == Rule::out_of_memory && finding.severity == Severity::note;
  if (retried >= finding.count || was_lowered) {
    finding.severity = Severity::note;
    finding.notes.emplace_back("the program recovered: its next try succeeded");
    return;
  }
  const Library framework = finding.received >= finding.count ? origin(finding.stack).framework : Library::program;
  if (ends_unless_caught(framework) && snapshot.ending == Ending::exited && snapshot.exit_status == 0) {
    finding.severity = Severity::note;
    finding.notes.push_back(
        text("{} raises an exception for this, and the program went on to exit with 0", name_of(framework)));
  } else if (retried > 0) {
    finding.notes.push_back(text("the program recovered from {} of these {} failures", retried, finding.count));
  }
}

}  // namespace cudawatch::rules
