#pragma once
#include <string_view>

namespace cudawatch {

// What one of PyTorch's ops does with its tensors, as far as its name says. It reads its arguments and writes its
// results unless one of these holds.
struct OpTraits {
  explicit OpTraits(std::string_view name);

  bool writes_first = false;       // in place
  bool overwrites_first = false;   // without reading it
  bool writes_lists = false;       // a fused optimiser
  bool reads_only_shapes = false;  // zeros_like
  bool leaves_unset = false;       // empty
  bool takes_indices = false;      // so it may touch only a part of its first argument
  bool may_ignore_first = false;   // as addmm does with beta=0
  bool pads_later_results = false;
  bool returns_number = false;    // item
  bool checks_gradients = false;  // for a GradScaler, which skips the step if they are not finite
};

}  // namespace cudawatch
