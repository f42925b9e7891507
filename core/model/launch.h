#pragma once
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "core/model/graph_progress.h"
#include "core/model/kernel_table.h"
#include "core/model/tensors.h"

namespace cudawatch {

struct Launch {
  const Kernel* kernel = nullptr;
  LaunchShape shape;
  StackId stack = StackId::none;
  ScopeId scope = ScopeId::none;  // a graph's kernels have that of each replay instead
  std::string arguments;          // laid out as the kernel's parameters say, and perhaps cut short
  uint64_t tensor_clock = 0;
};

// Calls visit(index of the argument, whether it is the whole argument, word) for each word that could be a pointer.
template <class Visit>
void for_each_word(const Launch& launch, Visit visit) {
  const std::vector<Parameter>& parameters = launch.kernel->parameters;
  for (size_t index = 0; index < parameters.size(); ++index) {
    const Parameter& parameter = parameters[index];
    if (parameter.offset % sizeof(uint64_t) != 0) continue;
    const size_t end = std::min<size_t>(parameter.offset + parameter.bytes, launch.arguments.size());
    for (size_t at = parameter.offset; at + sizeof(uint64_t) <= end; at += sizeof(uint64_t)) {
      uint64_t word = 0;
      std::memcpy(&word, launch.arguments.data() + at, sizeof word);
      visit(index, parameter.bytes == sizeof word, word);
    }
  }
}

// An instantiated graph's kernels. An update makes a new one, since streams may still hold the old.
struct Graph {
  // One that was there before the graph. Only the first node that is given it has it.
  struct TensorUse {
    size_t argument = 0;
    bool whole_argument = false;
    std::shared_ptr<const WatchedTensor> tensor;
  };
  struct Node {
    uint64_t handle = 0;  // of the child graph's node, for a kernel inside one
    Launch launch;
    bool enabled = true;
    std::vector<TensorUse> tensors;
    uint32_t step = 0;  // in `progress`
  };
  struct Tally {
    const Kernel* kernel = nullptr;
    ConfigurationRecord* configuration = nullptr;
    uint64_t times = 0;
  };

  // A node that allocates, or with no bytes one that frees.
  struct MemoryNode {
    uint64_t address = 0;
    uint64_t bytes = 0;
    int device = 0;
    StackId stack = StackId::none;
    bool frees_its_own = false;  // the graph's next replay has it again
  };

  std::vector<Node> nodes;
  std::vector<MemoryNode> memory_nodes;           // each after those that it needs
  std::vector<Tally> tallies;                     // what one replay adds to the counts
  bool has_unseen_kernels = false;                // inside conditional nodes
  bool has_outside_order = false;                 // a node waits for, or releases, something outside the graph
  std::vector<uint64_t> own_kernels;              // the first word of the arguments of each that a check captured
  std::shared_ptr<const GraphProgress> progress;  // null if it has no marks
  std::string_view unmarked_because;              // empty if it needs none, or none were asked for
  mutable uint64_t replays = 0;
};

}  // namespace cudawatch
