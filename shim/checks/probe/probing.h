#pragma once
#include <shared_mutex>

#include "core/rules/rerun.h"
#include "core/topics.h"
#include "shim/checks/coverage_notes.h"
#include "shim/track/tracker.h"

namespace cudawatch {

// What the checks share that read the program's buffers on the GPU.
struct Probing {
  Probing(Tracker& tracker, rules::Rerun command)
      : model(tracker.model),
        registry(tracker.registry),
        captures(tracker.captures),
        rerun(std::move(command)),
        options(rerun.options),
        skipped(model.findings) {}

  void before(Call&, const event::Submit& submit) {
    static constexpr SkipReason stream_held{
        topics::deep_order, "launch", "launches",
        "went unchecked by the deep checks, because another thread held the stream for too long"};
    if (submit.runs && !submit.is_in_order) skipped.count(stream_held);
  }
  void on(const event::ContextClosing&) { skipped.restate(); }
  void on(const event::Exiting&) { skipped.restate(); }

  Model& model;
  const Registry& registry;
  const Captures& captures;
  const rules::Rerun rerun;
  const Options& options;
  CoverageNotes skipped;

  // Shared from finding a buffer live to queueing a kernel of ours that reads it. A free takes it for a moment before
  // it waits for the device, so that no such kernel is queued after that wait.
  std::shared_mutex reading;
  void wait_for_readers() { const std::lock_guard lock(reading); }
};

}  // namespace cudawatch
