#pragma once
#include <optional>

#include "core/finding.h"
#include "core/model/launch.h"
#include "core/model/memory.h"

namespace cudawatch::rules {

struct FreedPointer {
  size_t index = 0;
  bool whole_argument = true;
  uint64_t pointer = 0;
  Buffer buffer;
  bool other_stream = false;  // freed in stream order, and not on the launch's stream
};

// Empty where the pointer has an innocent reading. `graph_stack` is that of the replay, if the launch is in a graph.
std::optional<Finding> launch_after_free(const Launch& launch, const FreedPointer& freed,
                                         std::optional<StackId> graph_stack, const Memory& memory,
                                         const StackTable& stacks);

// For a tensor, whose memory the pool keeps mapped. `others` of the graph's have been freed too.
Finding replay_after_free(const Graph::Node& node, const Graph::TensorUse& use, size_t others, StackId graph_stack);

}  // namespace cudawatch::rules
