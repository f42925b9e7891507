#pragma once
#include "core/model/model.h"
#include "shim/platform/thread.h"
#include "shim/stacks/host_stack.h"

namespace cudawatch {

// Turns the calling thread's stack, with its Python or Java frames, into an id.
class Stacks {
 public:
  explicit Stacks(Model& model) : model_(model) {}

  // Takes no lock for a stack that it has seen. Call it with no lock held, since a new one may need the loader's.
  // `frame` is a live __builtin_frame_address(0) of ours. The further out it is, the less there is to walk.
  StackId current(Thread& thread, const void* frame);

  // The same for a tensor, with the layer that makes it; see StepFinder.
  StackId of_tensor(Thread& thread, const void* frame, uint64_t& layer);

  static std::vector<hosts::MergedFrame> frames();
  StackId add(const std::vector<hosts::MergedFrame>& frames, StackUse use = StackUse::call);

 private:
  StackId find(Thread& thread, const void* frame, StackUse use, uint64_t& layer);
  StackId learn(Thread& thread, const void* frame, StackUse use, uint64_t& layer);
  void look_for_hosts();
  ModuleId module_id(uintptr_t address, uintptr_t& load_bias);

  struct KnownModule {
    uintptr_t begin = 0;
    uintptr_t load_bias = 0;
    ModuleId id = ModuleId::none;
  };

  Model& model_;
  IdCache recent_;
  std::atomic<uint64_t> loads_seen_ = 0;
  std::atomic<bool> told_of_host_ = false;
  std::mutex mutex_;
  uint64_t unloads_seen_ = 0;
  std::map<uintptr_t, KnownModule> modules_;  // by where they end
};

}  // namespace cudawatch
