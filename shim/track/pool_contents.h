#pragma once
#include "shim/stacks/stacks.h"
#include "shim/track/captures.h"
#include "shim/track/contexts.h"

namespace cudawatch {

// Whether CuPy tells of this thread's arrays. Its hooks are for one thread, and need the GIL to be put in place.
struct CupyHook {
  enum class State { absent, wanted, tried } state = State::absent;
};

// Enters tensors in the model: those that a pool's hooks tell of, and those of a framework that asks the driver for
// each.
class PoolContents {
 public:
  PoolContents(Model& model, bool is_on, Stacks& stacks, const Captures& captures, Contexts& contexts);

  void after(Call& call, const event::AllocateTensor& allocate);
  void after(Call& call, const event::FreeTensor& free);

  void after(Call& call, const event::Allocate& allocate);
  void before(Call& call, const event::Free& free);
  void before(Call& call, const event::AnnounceFree& announce) {
    after(call, event::FreeTensor{announce.free.pointer});
  }
  void after(Call& call, const event::Launch& launch) {
    if (has_cupy_.load(std::memory_order_relaxed)) offer_cupy_hook(call, launch);
  }
  void on(const event::ContextClosed& closed);

 private:
  static bool takes_each_from_the_driver(Library framework, Kind kind);
  void offer_cupy_hook(Call& call, const event::Launch& launch);

  Model& model_;
  const bool is_on_;
  Stacks& stacks_;
  const Captures& captures_;
  Contexts& contexts_;
  std::atomic<bool> has_cupy_ = false;
};

}  // namespace cudawatch
