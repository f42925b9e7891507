#include "shim/track/captures.h"

#include "shim/platform/driver.h"

namespace cudawatch {

Captures::Key Captures::key_of(CUstream stream, const Thread& thread) {
  return {stream, stream == CU_STREAM_PER_THREAD ? &thread : nullptr};
}

// Noted before the driver begins it, so that no other thread's call can be in time to break it and too early to see it.
bool Captures::before(Call& call, const event::BeginCapture& begin) {
  const Capture capture{call.stack(), &call.thread, begin.is_global};
  const std::lock_guard lock(mutex_);
  const bool is_new = captures_.try_emplace(key_of(begin.stream, call.thread), capture).second;
  count_ = captures_.size();
  return is_new;
}

void Captures::after(Call& call, const event::BeginCapture& begin, bool is_new) {
  if (!call.succeeded() && is_new) end(begin.stream, call.thread);
}

void Captures::after(Call& call, const event::EndCapture& ending) {
  if (!call.succeeded() && contains(ending.stream)) return;
  const std::optional<Capture> capture = end(ending.stream, call.thread);
  if (!call.succeeded() && capture && capture->conflict != nullptr) call.fold_into(capture->conflict);
}

std::optional<Captures::Capture> Captures::end(CUstream stream, const Thread& thread) {
  if (!any()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto ended = captures_.extract(key_of(stream, thread));
  count_ = captures_.size();
  return ended ? std::optional(ended.mapped()) : std::nullopt;
}

bool Captures::contains(CUstream stream) const {
  if (!any()) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver.cuStreamIsCapturing(stream, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

std::optional<Captures::Capture> Captures::nearest(const Thread& thread) const {
  const std::lock_guard lock(mutex_);
  std::optional<Capture> best;
  const auto rank = [&](const Capture& capture) { return capture.thread == &thread ? 2 : capture.is_global ? 1 : 0; };
  for (const auto& entry : captures_) {
    if (!best || rank(entry.second) > rank(*best)) best = entry.second;
  }
  return best;
}

void Captures::break_with(StackId capture, FindingLog::Handle conflict) {
  const std::lock_guard lock(mutex_);
  for (auto& entry : captures_) {
    if (entry.second.stack == capture && entry.second.conflict == nullptr) entry.second.conflict = conflict;
  }
}

}  // namespace cudawatch
