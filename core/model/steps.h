#pragma once
// Tells a program's steps from the repeats inside one. A model's layers share their stacks, and each keeps its
// activations until the backward pass, which would look like a leak. So a site's tensors are counted once a step.
#include <bit>
#include <cstdint>

#include "core/libraries.h"

namespace cudawatch {

// What the whole program has done so far.
struct Progress {
  uint64_t launches = 0;
  uint64_t moves = 0;      // how often a tensor came from another line or layer than the one before it
  uint64_t in_layers = 0;  // tensors that running layers have made
  uint64_t of_layers = 0;  // tensors made to build layers or to move them to the device, outside any that runs
};

class StepFinder {
 public:
  explicit StepFinder(const Origin& origin) : origin_(origin) {}

  // Call for each of the site's tensors. `layer` tells apart the layers that are running, and is 0 outside any.
  bool starts_step(uint64_t layer, const Progress& now) {
    const bool is_step = comes_round(layer, now) && now.launches != last_.launches;
    if (is_step) {
      last_ = now;
      first_layer_ = recent_layer_ = layer;
      since_repeat_ = 0;
    } else if (std::has_single_bit(++since_repeat_)) {
      recent_layer_ = layer;
    }
    return is_step;
  }

  uint64_t call_path() const { return origin_.call_path; }
  bool builds_layer() const { return origin_.builds_layer; }

 private:
  static constexpr uint32_t thin_wrapper_frames = 2;

  bool comes_round(uint64_t layer, const Progress& now) const {
    // A model is built in one go, and then runs.
    if (origin_.builds_layer) return now.in_layers != last_.in_layers;
    // A library's loop over the parameters, as in an optimiser, is one step.
    if (layer == 0) return origin_.host_frames <= thin_wrapper_frames || now.moves != last_.moves;
    // The layer that marked the steps may be gone, with its model. One that is taken ever more rarely is sure to come
    // round again, however many layers there are: this is Brent's way to find a cycle.
    return layer == first_layer_ || layer == recent_layer_ || now.of_layers != last_.of_layers;
  }

  Origin origin_;
  uint64_t first_layer_ = 0;
  uint64_t recent_layer_ = 0;
  uint64_t since_repeat_ = 0;
  Progress last_{UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
};

}  // namespace cudawatch
