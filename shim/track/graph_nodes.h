#pragma once
// Asks the driver for a graph's nodes and edges.
#include <optional>
#include <vector>

#include "core/model/graph_progress.h"
#include "shim/platform/cuda.h"

namespace cudawatch {

// In the order that they were added.
std::vector<CUgraphNode> nodes_in(CUgraph graph);

// Whether it, or a child, has a node that keeps every node from being removed.
bool has_fixed_nodes(CUgraph graph);

// The nodes in an order that depends only on what cuGraphExecUpdate pairs them by: the order of the nodes that nothing
// needs, and of each node's dependencies. So two graphs that can update one another have their marks in the same
// places.
struct SortedNodes {
  // Empty if the driver does not say.
  static std::optional<SortedNodes> of(CUgraph graph);

  std::vector<CUgraphNode> handles;
  std::vector<GraphStep> steps;
  std::vector<CUgraphNode> sinks;
};

}  // namespace cudawatch
