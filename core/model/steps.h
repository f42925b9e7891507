#pragma once
// Tells a program's steps from the repeats inside one. A model's layers share their stacks, and each keeps its
// activations until the backward pass, which would look like a leak. So a site's tensors are counted once a step.
#include <cstdint>

#include "core/libraries.h"

namespace cudawatch {

// What the whole program has done so far.
struct Progress {
  uint64_t launches = 0;
  uint64_t moves = 0;  // how often a tensor came from another line or layer than the one before it
};

class StepFinder {
 public:
  explicit StepFinder(const Origin& origin) : origin_(origin) {}

  // Call for each of the site's tensors. `layer` tells apart the layers that are running, and is 0 outside any.
  bool starts_step(uint64_t layer, const Progress& now) {
    if (origin_.builds_layer) return false;
    // The layer that marked the steps may be gone, with its model.
    if (since_step_++ >= most_layers) first_layer_ = layer;
    // A library's loop over the parameters, as in an optimiser or model.half(), is one step.
    const bool may_be_a_librarys_loop = layer == 0 && origin_.host_frames > thin_wrapper_frames;
    const bool is_step = layer == first_layer_ && now.launches != last_.launches &&
                         (!may_be_a_librarys_loop || now.moves != last_.moves);
    if (is_step) {
      last_ = now;
      since_step_ = 0;
    }
    return is_step;
  }

  uint64_t call_path() const { return origin_.call_path; }

 private:
  static constexpr uint64_t most_layers = 1024;
  static constexpr uint32_t thin_wrapper_frames = 2;

  Origin origin_;
  uint64_t first_layer_ = 0;
  uint64_t since_step_ = most_layers;
  Progress last_{UINT64_MAX, UINT64_MAX};
};

}  // namespace cudawatch
