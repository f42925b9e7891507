#include "shim/track/graph_nodes.h"

#include <algorithm>
#include <unordered_map>

#include "shim/platform/driver.h"

namespace cudawatch {
namespace {

// Without room for the edges' data, the driver refuses to list a programmatic edge.
bool read_dependencies(CUgraphNode node, std::vector<CUgraphNode>& found) {
  size_t count = 0;
  if (driver.cuGraphNodeGetDependencies_v2(node, nullptr, nullptr, &count) != CUDA_SUCCESS) return false;
  found.resize(count);
  std::vector<CUgraphEdgeData> edges(count);
  return count == 0 || driver.cuGraphNodeGetDependencies_v2(node, found.data(), edges.data(), &count) == CUDA_SUCCESS;
}

}  // namespace

std::vector<CUgraphNode> nodes_in(CUgraph graph) {
  size_t count = 0;
  if (driver.cuGraphGetNodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0) return {};
  std::vector<CUgraphNode> handles(count);
  if (driver.cuGraphGetNodes(graph, handles.data(), &count) != CUDA_SUCCESS) return {};
  return handles;
}

bool has_fixed_nodes(CUgraph graph) {
  return std::ranges::any_of(nodes_in(graph), [](CUgraphNode node) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUgraph child = nullptr;
    driver.cuGraphNodeGetType(node, &type);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH)
      return driver.cuGraphChildGraphNodeGetGraph(node, &child) != CUDA_SUCCESS || has_fixed_nodes(child);
    // A type that is newer than cudawatch may be one.
    return type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE ||
           type >= CU_GRAPH_NODE_TYPE_CONDITIONAL;
  });
}

std::optional<SortedNodes> SortedNodes::of(CUgraph graph) {
  struct Visit {
    std::vector<CUgraphNode> needs;
    bool is_needed = false;
    bool is_reached = false;
    size_t followed = 0;
    std::optional<uint32_t> step;
  };
  const std::vector<CUgraphNode> all = nodes_in(graph);
  std::unordered_map<CUgraphNode, Visit> visits;
  for (const CUgraphNode node : all) {
    if (!read_dependencies(node, visits[node].needs)) return std::nullopt;
    for (const CUgraphNode needed : visits[node].needs) visits[needed].is_needed = true;
  }

  // Depth first, and without recursion, since a chain may have a hundred thousand nodes.
  SortedNodes sorted;
  for (const CUgraphNode sink : all) {
    if (visits[sink].is_needed) continue;
    sorted.sinks.push_back(sink);
    for (std::vector<CUgraphNode> path{sink}; !path.empty();) {
      Visit& visit = visits[path.back()];
      if (visit.followed < visit.needs.size()) {
        const CUgraphNode needed = visit.needs[visit.followed++];
        if (!std::exchange(visits[needed].is_reached, true)) path.push_back(needed);
        continue;
      }
      GraphStep& step = sorted.steps.emplace_back();
      for (const CUgraphNode needed : visit.needs) {
        const std::optional<uint32_t> earlier = visits[needed].step;
        if (!earlier) return std::nullopt;  // a cycle, which the driver will refuse
        step.needs.push_back(*earlier);
      }
      visit.step = sorted.handles.size();
      sorted.handles.push_back(path.back());
      path.pop_back();
    }
  }
  return sorted.handles.size() == all.size() ? std::optional(std::move(sorted)) : std::nullopt;
}

}  // namespace cudawatch
