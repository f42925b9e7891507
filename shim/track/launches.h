#pragma once
#include "shim/track/captures.h"
#include "shim/track/kernels.h"

namespace cudawatch {

using OrderLock = std::unique_lock<std::timed_mutex>;

// Finds a submission's stream and stack, and whether it will run. Its work is the thread's own, kept for its memory.
void locate(Call& call, event::Enqueue& submit, Captures& captures);

// Keep the result until every part has had the event.
OrderLock take_turn(event::Enqueue& submit);

// Describes each kernel launch, and each wait that can hold up a stream, for the other parts. It counts the launches.
class Launches {
 public:
  Launches(Model& model, Captures& captures, Kernels& kernels)
      : model_(model), captures_(captures), kernels_(kernels) {}

  OrderLock before(Call& call, event::Launch& launch);
  void after(Call& call, const event::Launch& launch, OrderLock turn);
  void after(Call& call, const event::PresetLaunch& preset);

  OrderLock before(Call& call, event::Hold& hold) { return describe_wait(call, hold, hold.wait); }
  OrderLock before(Call& call, event::Wait& wait);
  void after(Call&, const event::Enqueue&, OrderLock) {}
  void after(Call& call, const event::OpenForeignEvent& open);
  void before(Call& call, const event::DestroyEvent& destroy);

 private:
  OrderLock describe_wait(Call& call, event::Enqueue& enqueue, const StreamWait& wait);

  Model& model_;
  Captures& captures_;
  Kernels& kernels_;
  Locked<std::unordered_map<CUfunction, LaunchShape>> presets_;
  Locked<std::unordered_set<CUevent>> foreign_events_;
  std::atomic<bool> has_foreign_events_ = false;
};

}  // namespace cudawatch
