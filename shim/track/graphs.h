#pragma once
#include "shim/track/contexts.h"
#include "shim/track/launches.h"

namespace cudawatch {

// Follows how graphs are built, so that each node keeps the stack that put it there, and then their replays.
class Graphs {
 public:
  Graphs(Model& model, const Registry& registry, Captures& captures, Contexts& contexts, Kernels& kernels)
      : model_(model), registry_(registry), captures_(captures), contexts_(contexts), kernels_(kernels) {}

  void after(Call& call, const event::Launch& launch);
  void after(Call& call, const event::Allocate& allocate);
  void after(Call& call, const event::Free& free);
  void after(Call& call, const event::AddNode& add);
  void after(Call& call, const event::CloneGraph& clone);
  void before(Call&, const event::DestroyGraph& destroy) { births_.lock()->erase(destroy.graph); }

  void before(Call& call, event::Instantiate& instantiate);
  void after(Call& call, const event::Instantiate& instantiate);
  void after(Call& call, event::UpdateExecutable& update);
  void after(Call& call, const event::EnableNode& enable);
  void before(Call&, const event::DestroyExecutable& destroy) { executables_.lock()->erase(destroy.executable); }

  OrderLock before(Call& call, event::LaunchGraph& launch);
  void after(Call& call, const event::LaunchGraph& launch, OrderLock turn);

  // A check's own kernel, which it may add to a capture.
  void leave_out(CUfunction function) { own_functions_.lock()->insert(function); }

 private:
  struct Executable {
    std::shared_ptr<Graph> graph;
    bool is_tallied = false;  // and so launched: a stream may hold the graph, and a change must copy it
    uint64_t frees = 0;       // of buffers and watched tensors, at its last replay
    size_t last_updated = 0;

    std::vector<Graph::Node>& nodes_to_change();
  };

  // How a node came to be in its graph.
  struct Birth {
    StackId stack = StackId::none;
    uint64_t tensor_clock = 0;
  };

  void note_captured(Call& call, CUstream stream);
  void note_node(Call& call, CUgraph graph, CUgraphNode node);
  Birth birth_of(Call& call, CUgraph graph, CUgraphNode node);
  void add_kernel(Call& call, const event::KernelCall& kernel, CUgraphNode node, Birth birth, Graph& into);
  void read(Call& call, CUgraph graph, CUgraphNode parent, Graph& into);
  void tally(Graph& graph);
  void replay_memory(const Graph& graph, LiveContext& context, CUstream stream);

  Model& model_;
  const Registry& registry_;
  Captures& captures_;
  Contexts& contexts_;
  Kernels& kernels_;
  Locked<std::unordered_map<CUgraphExec, Executable>> executables_;
  Locked<std::unordered_map<CUgraph, std::unordered_map<CUgraphNode, Birth>>> births_;
  Locked<std::unordered_set<CUfunction>> own_functions_;
};

}  // namespace cudawatch
