#pragma once
#include "core/rules/api_error.h"
#include "core/rules/misuse.h"
#include "shim/track/captures.h"

namespace cudawatch {

// Calls that are not allowed during a stream capture. The errors of one that was built wrongly are nobody's conflict.
class CaptureConflicts {
 public:
  explicit CaptureConflicts(const Captures& captures) : captures_(captures) {}

  void after(Call& call, const event::Failure&) const {
    const CUresult code = call.result();
    if (call.is_explained() || !is_capture_error(code) || rules::is_expected_probe(call.api(), code)) return;
    const std::optional<Captures::Capture> capture = captures_.nearest(call.thread);
    if (!capture) return;
    if (capture->conflict != nullptr) {
      call.fold_into(capture->conflict);
    } else if (code == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED || code == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
               code == CUDA_ERROR_CAPTURED_EVENT) {
      call.explain(rules::capture_conflict(call.failure(), capture->stack, capture->thread == &call.thread));
    }
  }

 private:
  const Captures& captures_;
};

}  // namespace cudawatch
