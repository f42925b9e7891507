#pragma once
#include "shim/track/captures.h"
#include "shim/track/kernels.h"

namespace cudawatch {

using OrderLock = std::unique_lock<std::timed_mutex>;

// Finds a submission's stream and stack, and whether it will run. Its work is the thread's own, kept for its memory.
void locate(Call& call, event::Submit& submit, Captures& captures);

// Keep the result until every part has had the event.
OrderLock take_turn(event::Submit& submit);

// Describes each kernel launch for the other parts, and counts it.
class Launches {
 public:
  Launches(Model& model, Captures& captures, Kernels& kernels)
      : model_(model), captures_(captures), kernels_(kernels) {}

  OrderLock before(Call& call, event::Launch& launch);
  void after(Call& call, const event::Launch& launch, OrderLock turn);
  void after(Call& call, const event::PresetLaunch& preset);

 private:
  Model& model_;
  Captures& captures_;
  Kernels& kernels_;
  Locked<std::unordered_map<CUfunction, LaunchShape>> presets_;
};

}  // namespace cudawatch
