#pragma once
#include "core/rules/kernel_fault.h"
#include "core/rules/rerun.h"
#include "shim/track/tracker.h"

namespace cudawatch {

// Blames a kernel for an error that kills a context, and folds the errors that follow into that finding.
class Faults {
 public:
  using SeenBy = rules::Fault::SeenBy;

  Faults(Tracker& tracker, const rules::Rerun& rerun)
      : tracker_(tracker),
        rerun_(rerun),
        waits_after_launches_(rerun.options.blame == Blame::sync && !tracker.streams.launches_block()) {}

  void after(Call& call, const event::Failure& failure);
  void after(Call& call, const event::Submit& submit) {
    if (waits_after_launches_ && submit.runs && call.succeeded()) wait_for(submit);
  }
  void on(const event::ContextClosing& closing);
  void on(const event::Exiting& exiting) { look_for_unseen(exiting.context); }

  // Reports a fault that the program has not been told of, without waiting. The context must be current.
  void look_for_unseen(const LiveContext& context, SeenBy seen_by = SeenBy::exit_check);

  // For a GPU core dump, during which no CUDA call may be made: every context's unfinished work is suspect.
  void report_dumped() { report({}, SeenBy::core_dump, nullptr); }

 private:
  void wait_for(const event::Submit& submit);
  std::vector<ContextRef> dead_contexts(SeenBy seen_by, const LiveContext* suspected) const;

  // `suspected` stands in if the driver does not say which context died; it may be null.
  void report(const FailedCall& call, SeenBy seen_by, const LiveContext* suspected);

  Tracker& tracker_;
  const rules::Rerun rerun_;
  const bool waits_after_launches_;
  std::mutex blaming_;
  std::atomic<FindingLog::Handle> latest_ = nullptr;
};

}  // namespace cudawatch
