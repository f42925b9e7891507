#include "shim/track/context.h"

namespace cudawatch {
namespace {

// Without marks a destroyed stream may never be seen to drain, so only this many wait for it.
constexpr size_t most_retired = 64;

}  // namespace

// A stream callback that launches, which is forbidden, could otherwise wait for a thread that waits for it.
std::unique_lock<std::timed_mutex> Stream::lock_order() {
  std::unique_lock lock(order, std::try_to_lock);
  if (!lock) std::ignore = lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::seconds(2));
  return lock;
}

Stream& LiveContext::add_stream(StreamKind kind) {
  const std::lock_guard lock(mutex_);
  Stream* stream = nullptr;
  if (!retired_.empty() && (retired_.size() > most_retired || retired_.front()->log.is_idle())) {
    stream = retired_.front();
    retired_.pop_front();
    stream->log.start_afresh();
    ++stream->reuses;
  } else {
    stream = &streams_.emplace_back(streams_.size());
  }
  stream->log.kind = kind;
  return *stream;
}

void LiveContext::retire(Stream& stream) {
  const std::lock_guard lock(mutex_);
  retired_.push_back(&stream);
}

Stream& LiveContext::legacy_stream() {
  const std::lock_guard lock(mutex_);
  if (legacy_ == nullptr) {
    Stream& stream = streams_.emplace_back(streams_.size());
    stream.log.kind = StreamKind::legacy;
    legacy_ = &stream;
  }
  return *legacy_;
}

bool LiveContext::has_launched_in_legacy_stream() const {
  const Stream* stream = legacy_.load(std::memory_order_acquire);
  return stream != nullptr && stream->log.last() > 0;
}

LiveContext::Positions LiveContext::positions() {
  const std::lock_guard lock(mutex_);
  Positions all;
  for (Stream& stream : streams_) {
    if (const uint64_t last = stream.log.last()) all.emplace_back(&stream, last);
  }
  return all;
}

Suspects LiveContext::suspects() {
  std::vector<const StreamLog*> logs;
  for (const auto& position : positions()) logs.push_back(&position.first->log);
  return find_suspects(logs);
}

}  // namespace cudawatch
