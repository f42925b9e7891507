#pragma once
#include "core/model/model.h"
#include "shim/track/call.h"

namespace cudawatch {

template <class Event>
concept CanWait = OneOf<Event, event::Submit, event::Synchronize, event::Allocate, event::Free, event::UnloadCode,
                        event::DestroyContext, event::ResetPrimaryContext>;

// These hand the driver code, a list or a graph node to read, and so may crash it.
template <class Event>
concept IsFollowed =
    CanWait<Event> || OneOf<Event, event::CreateHandle, event::AddNode, event::UpdateExecutable, event::CopyBatch>;

// Keeps in the journal where each thread last called CUDA, and whether it is still in that call.
class HostThreads {
 public:
  explicit HostThreads(Journal& journal) : journal_(journal) {}

  template <IsFollowed Event>
  ThreadRecord* before(Call& call, const Event& event) {
    bool polls = false;
    if constexpr (std::derived_from<Event, event::Synchronize>) polls = event.polls;
    constexpr bool only_waits =
        OneOf<Event, event::SynchronizeStream, event::SynchronizeEvent, event::SynchronizeContext>;
    if (polls && !follows_polls.load(std::memory_order_relaxed)) return nullptr;
    ThreadRecord* record = enter(call, polls, only_waits);
    if constexpr (std::derived_from<Event, event::Launch>) call.record = record;
    return record;
  }

  template <IsFollowed Event>
  static void after(Call&, const Event&, ThreadRecord* record) {
    if (record != nullptr) cross(*record);
  }

  // The threads that have made a call. It also times their calls, and notes a pause of `least_pause_ns` once it is
  // over. One thread at a time may call it.
  std::vector<ThreadRecord> survey(uint64_t now_ns, uint64_t least_pause_ns);

  // Polling is too frequent to take a stack for, unless something is stuck.
  std::atomic<bool> follows_polls = false;

 private:
  struct Entry;
  struct OfThread;

  // Only the record's own thread writes to it.
  static void cross(ThreadRecord& record) {
    std::atomic_ref(record.crossings).store(load_relaxed(record.crossings) + 1, std::memory_order_relaxed);
  }

  ThreadRecord* enter(Call& call, bool polls, bool only_waits);
  std::shared_ptr<Entry> take_entry();
  void keep(const Pause& pause);

  Journal& journal_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Entry>> entries_;
  Pause quiet_;  // the one that may be going on
  LongestPauses* pauses_ = nullptr;
};

}  // namespace cudawatch
