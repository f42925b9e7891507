#include "core/model/graph_tensors.h"

#include <algorithm>
#include <unordered_set>

namespace cudawatch {
namespace {

// The spare fields of a struct hold whatever was on the stack, so the larger it is, the less it is believed.
constexpr uint32_t largest_with_interior_pointers = 64;
constexpr uint32_t largest_believed = 2048;

}  // namespace

void watch_tensors(Graph& graph, Model& model) {
  Tensors& tensors = model.memory.tensors;
  if (graph.nodes.empty() || tensors.clock() == 0) return;
  const auto clock_of = [](const Graph::Node& node) { return node.launch.tensor_clock; };
  const std::vector<Tensors::Tensor> before =
      tensors.all_at(clock_of(*std::ranges::min_element(graph.nodes, {}, clock_of)));
  std::unordered_set<uint64_t> seen;
  for (Graph::Node& node : graph.nodes) {
    // torch.compile's graphs share a pool whose tensors it frees and brings back by design.
    if (model.stacks.origin(node.launch.stack).is_compiled) continue;
    for_each_word(node.launch, [&](size_t argument, bool whole_argument, uint64_t word) {
      const auto after = std::ranges::upper_bound(before, word, {}, &Tensors::Tensor::address);
      if (after == before.begin()) return;
      const Tensors::Tensor& tensor = *std::prev(after);
      const uint32_t bytes = node.launch.kernel->parameters[argument].bytes;
      const uint64_t reach = bytes <= largest_with_interior_pointers ? tensor.bytes : bytes <= largest_believed ? 1 : 0;
      if (word - tensor.address < reach && !tensor.in_capture && clock_of(node) < tensor.died &&
          seen.insert(tensor.address).second) {
        node.tensors.push_back({argument, whole_argument, tensors.watch(tensor)});
      }
    });
  }
}

}  // namespace cudawatch
