#include "shim/track/captures.h"

#include "shim/platform/driver.h"

namespace cudawatch {

Captures::Key Captures::key_of(CUstream stream, const Thread& thread) {
  return {stream, stream == CU_STREAM_PER_THREAD ? &thread : nullptr};
}

// Noted before the driver begins it, so that no other thread's call can be in time to break it and too early to see it.
bool Captures::before(Call& call, const event::BeginCapture& begin) {
  const Capture capture{call.stack(), &call.thread, begin.is_global, begin.makes_graph};
  const std::lock_guard lock(mutex_);
  const bool is_new = captures_.try_emplace(key_of(begin.stream, call.thread), capture).second;
  count_ = captures_.size();
  return is_new;
}

void Captures::after(Call& call, const event::BeginCapture& begin, bool is_new) {
  if (!call.succeeded() && is_new) end(begin.stream, call.thread);
}

void Captures::after(Call& call, event::EndCapture& ending) {
  if (!call.succeeded() && contains(ending.stream)) return;
  const std::optional<Capture> capture = end(ending.stream, call.thread);
  if (!call.succeeded() && capture && capture->conflict != nullptr) call.fold_into(capture->conflict);
  if (!capture || !capture->makes_graph) ending.created = nullptr;
  forget_ended_unseen(call.thread);
}

// One that was taken on may be known by a stream that only joined it.
void Captures::forget_ended_unseen(const Thread& thread) {
  const std::lock_guard lock(mutex_);
  std::erase_if(captures_, [&](const auto& entry) {
    return entry.second.began_unseen && entry.first == key_of(entry.first.first, thread) &&
           !contains(entry.first.first);
  });
  count_ = captures_.size();
}

bool Captures::is_capturing(Call& call, CUstream stream) {
  // The legacy stream cannot be captured, and the driver refuses its work while that would disturb another's capture.
  if ((stream == CU_STREAM_LEGACY && !any()) || !contains(stream)) return false;
  if (any()) return true;
  const Capture capture{.stack = call.stack(), .thread = &call.thread, .began_unseen = true};
  const std::lock_guard lock(mutex_);
  captures_.try_emplace(key_of(stream, call.thread), capture);
  count_ = captures_.size();
  return true;
}

std::optional<Captures::Capture> Captures::end(CUstream stream, const Thread& thread) {
  if (!any()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto ended = captures_.extract(key_of(stream, thread));
  count_ = captures_.size();
  return ended ? std::optional(ended.mapped()) : std::nullopt;
}

bool Captures::contains(CUstream stream) {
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
