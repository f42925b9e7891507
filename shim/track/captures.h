#pragma once
#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "shim/track/call.h"

namespace cudawatch {

// The stream captures in progress.
class Captures {
 public:
  struct Capture {
    StackId stack = StackId::none;
    const Thread* thread = nullptr;
    bool is_global = false;
    bool makes_graph = false;
    bool began_unseen = false;              // by a call that is newer than cudawatch
    FindingLog::Handle conflict = nullptr;  // what broke it
  };

  bool before(Call& call, const event::BeginCapture& begin);
  void after(Call& call, const event::BeginCapture& begin, bool is_new);
  void after(Call& call, event::EndCapture& ending);
  void before(Call& call, const event::DestroyStream& destroy) { end(destroy.stream, call.thread); }

  bool any() const { return count_.load(std::memory_order_acquire) > 0; }

  // Asks the driver, since a stream joins a capture by waiting for an event. True also for the legacy stream while
  // it may not be used.
  static bool contains(CUstream stream);

  // The same, for the stream of a call. A capture that began unseen is taken on.
  bool is_capturing(Call& call, CUstream stream);

  // The capture that a call on this thread most likely ran into.
  std::optional<Capture> nearest(const Thread& thread) const;
  void break_with(StackId capture, FindingLog::Handle conflict);

 private:
  // The per-thread stream has the same handle on every thread.
  using Key = std::pair<CUstream, const Thread*>;
  static Key key_of(CUstream stream, const Thread& thread);

  void forget_ended_unseen(const Thread& thread);
  std::optional<Capture> end(CUstream stream, const Thread& thread);

  std::atomic<size_t> count_ = 0;
  mutable std::mutex mutex_;
  std::map<Key, Capture> captures_;
};

}  // namespace cudawatch
