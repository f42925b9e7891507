#pragma once
#include <chrono>

#include "core/options.h"
#include "core/rules/hang.h"
#include "shim/blame/host_threads.h"
#include "shim/blame/residency.h"
#include "shim/stacks/stacks.h"

namespace cudawatch {

// Reads the progress marks now and then, and says what each stream is doing. A stream that stands still has a draft
// finding, so that it is in the journal however the program ends. Nothing here calls CUDA once a context is open.
class Hangs {
 public:
  static constexpr std::chrono::milliseconds interval{100};

  Hangs(Model& model, Stacks& stacks, HostThreads& threads, const rules::Rerun& rerun, bool launches_block)
      : model_(model),
        stacks_(stacks),
        threads_(threads),
        rerun_(rerun),
        hang_after_ns_(rerun.options.hang_after_ns),
        launches_wait_(rerun.options.blame == Blame::sync || launches_block),
        is_dumped_(rerun.options.blame == Blame::dump && rerun.options.on_hang == OnHang::kill) {}

  void on(const event::ContextOpened& opened);
  void on(const event::ContextClosed& closed);

  // The program may end before the next look.
  void after(Call&, const event::Synchronize&) { forget_finished(); }
  void after(Call&, const event::Submit&) {
    if (launches_wait_) forget_finished();
  }

  struct Sight {
    bool is_overdue = false;  // a stream has stood for --hang-after
    bool host_waits = false;  // some thread is inside a CUDA call
  };

  // Counts `elapsed_ns` against each stream that has not moved.
  Sight look(uint64_t elapsed_ns);

  // Once the driver shuts down, marks may stop coming though nothing is stuck.
  void begin_exit() { is_exiting_ = true; }

 private:
  // A context is kept until the driver has destroyed it, since that call too can hang.
  struct WatchedContext {
    ContextRef live;
    Residency residency;
    bool is_closed = false;
  };
  struct WatchedStream {
    StreamRecord* record = nullptr;  // null past the cap
    uint64_t sequence = 0;           // the work that it stands at
    uint64_t place_in_graph = 0;
    uint64_t work_key = 0;
    uint64_t stood_ns = 0;
    DraftRecord* draft = nullptr;
    rules::Hang hang;  // as of the draft
  };
  struct Busy : BusyStream {
    const WatchedContext* context = nullptr;
    WatchedStream* watched = nullptr;
    const Busy* behind = nullptr;
  };

  std::vector<Busy> find_busy();
  WatchedStream& watch(const LiveContext& context, const Stream& stream);
  static bool is_held_up_by(const Busy& waiter, const Busy& other);
  void describe_once(const Busy& stuck, const std::vector<Busy>& all);
  void write_draft(const Busy& stuck, const std::vector<Busy>& all, const std::vector<ThreadRecord>& threads);
  void move_on(WatchedStream& stream, bool has_finished);
  void forget_finished();

  Model& model_;
  Stacks& stacks_;
  HostThreads& threads_;
  const rules::Rerun rerun_;
  const uint64_t hang_after_ns_;
  const bool launches_wait_;  // until they have finished, which does in place of marks
  const bool is_dumped_;
  std::atomic<bool> is_exiting_ = false;

  std::mutex mutex_;
  std::vector<WatchedContext> contexts_;
  std::unordered_map<const StreamLog*, WatchedStream> streams_;
  std::unordered_map<uint64_t, uint64_t> longest_ns_;  // by work_key, of work that has finished
  std::vector<StreamRecord*> spare_records_;
  size_t records_ = 0;
  std::vector<DraftRecord*> spare_drafts_;
  std::atomic<size_t> drafts_ = 0;  // in use
};

}  // namespace cudawatch
