#pragma once
#include "core/model/race_finder.h"
#include "shim/checks/probe/probing.h"
#include "shim/checks/races/pinned_sources.h"
#include "shim/checks/races/snapshots.h"
#include "shim/checks/races/use_reader.h"
#include "shim/checks/races/write_fences.h"

namespace cudawatch {

// All that --check-races remembers, under one lock, and the steps by which work enters it.
class RaceState {
 public:
  // Work between begin() and end().
  struct Begun {
    std::shared_ptr<Work> work;  // null if there is none
    const StreamRef* place = nullptr;
    CUstream stream = nullptr;
    bool may_write = false;
    std::shared_ptr<Snapshots> snapshots;
    Snapshots::Taken taken;
    uint64_t frees = 0;
  };

  explicit RaceState(Probing& probing) : probing_(probing), breaker_(probing.model.findings, topics::check_races_off) {}

  // Null if they cannot be taken. The first call for a context loads a kernel.
  std::shared_ptr<Snapshots> snapshots_in(Call& call, LiveContext& context);

  // Gives the work its place in the stream.
  Begun begin(Call& call, CUstream stream, std::string_view name, const Launch& launch);

  enum class Timing { before_a_kernel, before_other_work, afterwards };
  void add(Call& call, Begun& begun, UseReader::Uses uses, Timing timing);
  void end(Call& call, Begun begun);

  // Where a wait for the stream, or for a whole context, would reach. Take it before the call.
  std::vector<OrderedPoint> reach_of(const StreamRef& place);
  std::vector<OrderedPoint> reach_of(const LiveContext& context);
  void finish(Call& call, std::span<const OrderedPoint> points);

  // The program may have ordered these, or anything so far, in a way that is not followed.
  void excuse(std::span<const OrderedPoint> points);
  void excuse_all(Call& call);
  void note_hold(Call& call, const StreamRef& place, Obstacle obstacle);
  void note_unseen_writes(const Work& work);

  void check_sources(Call& call);
  void forget(uint64_t begin, uint64_t end);

  // Waits a while for the context's comparisons, which is current unless it is gone.
  void drain(LiveContext& context);
  void close(LiveContext& context, bool is_gone);

 private:
  struct History {
    uint64_t birth = 0;
    std::shared_ptr<WriteHistory> writes;
  };
  struct Contention {
    std::shared_ptr<Change> change;  // of either piece of work, which the other would spoil
    StreamPoint earlier;
  };

  std::vector<Contention> contention_of(std::span<const Use> uses) const;
  void resolve(std::vector<Contention> contention, const LiveContext* waits_in);
  void remember(Call& call, std::vector<Use>& uses);
  void release_sources(Call& call, const std::function<bool(const Use&)>& is_due);
  bool judge();
  void note_unchecked(const Work& work);

  Probing& probing_;
  CircuitBreaker breaker_;
  std::mutex mutex_;
  RaceFinder finder_;
  PinnedSources sources_;
  WriteFences fences_;
  std::map<uint32_t, std::shared_ptr<Snapshots>> snapshots_;  // by context
  std::map<uint64_t, History> histories_;                     // by buffer
};

}  // namespace cudawatch
