// Graphs, and their executable copies.
#include <cstring>
#include <set>

#include "tests/sim/driver/state.h"

namespace sim {
namespace {

// The first version of a kernel node's parameters is the start of the second.
CUDA_KERNEL_NODE_PARAMS widen(const CUDA_KERNEL_NODE_PARAMS_v1* old) {
  CUDA_KERNEL_NODE_PARAMS launch{};
  std::memcpy(&launch, &out(old), sizeof *old);
  return launch;
}

Ref<Node> node_at(CUgraphNode handle, CUgraphNodeType type) {
  Ref<Node> node = driver().nodes.at(handle);
  require(node->type == type);
  return node;
}

void forbid_memory_nodes(const Graph& graph) {
  require(std::ranges::none_of(graph.nodes, [](const Ref<Node>& node) { return node->memory.dptr != 0; }),
          CUDA_ERROR_NOT_SUPPORTED);
}

template <class Parameters>
void add_new_node(const Parameters& p, const Ref<Node>& node) {
  out(p.phGraphNode) = add_node(*driver().graphs.at(p.hGraph), node, {p.dependencies, p.numDependencies});
}

Ref<Graph> clone(const Graph& original) {
  forbid_memory_nodes(original);
  std::unordered_map<CUgraphNode, CUgraphNode> copies;
  Ref<Graph> graph = driver().graphs.at(driver().graphs.add(Graph{}));
  for (const Ref<Node>& source : original.nodes) {
    const auto node = std::make_shared<Node>(*source);
    node->original = driver().nodes.handle_of(source);
    for (void*& argument : node->arguments) {
      argument = node->argument_bytes.data() + (static_cast<char*>(argument) - source->argument_bytes.data());
    }
    node->launch.kernelParams = node->arguments.data();
    if (node->child) node->child = clone(*node->child);
    copies[node->original] = add_node(*graph, node, source->needs);
  }
  for (const Ref<Node>& node : graph->nodes) {
    for (CUgraphNode& needed : node->needs) needed = copies[needed];
  }
  return graph;
}

std::vector<Ref<Node>> in_running_order(const Graph& graph) {
  std::unordered_map<CUgraphNode, std::vector<size_t>> waiters;
  std::vector<size_t> unmet;
  std::set<std::pair<bool, size_t>> ready;
  const auto make_ready = [&](size_t at) {
    ready.emplace(graph.nodes[at]->type != CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, at);
  };
  for (const Ref<Node>& node : graph.nodes) {
    for (const CUgraphNode needed : node->needs) waiters[needed].push_back(unmet.size());
    if (node->needs.empty()) make_ready(unmet.size());
    unmet.push_back(node->needs.size());
  }
  std::vector<Ref<Node>> order;
  while (!ready.empty()) {
    order.push_back(graph.nodes[ready.extract(ready.begin()).value().second]);
    for (const size_t waiter : waiters[driver().nodes.handle_of(order.back())]) {
      if (--unmet[waiter] == 0) make_ready(waiter);
    }
  }
  require(order.size() == graph.nodes.size());
  return order;
}

void flatten(const Graph& graph, ExecutableGraph& executable) {
  for (const Ref<Node>& node : in_running_order(graph)) {
    executable.steps.emplace_back(driver().nodes.handle_of(node), node->work);
    if (node->memory.dptr != 0) executable.memory.push_back(node->memory);
    if (node->child) flatten(*node->child, executable);
  }
}

ExecutableGraph executable_of(CUgraph graph) {
  current_context();
  ExecutableGraph executable;
  flatten(*driver().graphs.at(graph), executable);
  return executable;
}

void instantiate(CUgraphExec* result, CUgraph graph, uint64_t flags = 0) {
  ExecutableGraph executable = executable_of(graph);
  executable.frees_on_launch = (flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
  out(result) = driver().executables.add(std::move(executable));
}

// A graph's addresses are fixed when it is built, and have memory behind them only from its launch to their free.
void allocate_and_free(const ExecutableGraph& executable) {
  for (const CUDA_MEM_ALLOC_NODE_PARAMS& memory : executable.memory) {
    if (const Allocation* live = allocation_at(memory.dptr)) {
      require(memory.bytesize == 0 || executable.frees_on_launch);
      release(*live);
    }
    if (memory.bytesize == 0) continue;
    Device& device = device_at(memory.poolProps.location.id);
    add_allocation({memory.dptr, memory.bytesize, MemoryKind::graph,
                    std::make_shared<Block>(&device, round_up(memory.bytesize, block_size))});
  }
}

void update(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResult& result) {
  auto& steps = driver().executables.at(handle)->steps;
  const auto updated = executable_of(graph).steps;
  const bool same_shape = steps.size() == updated.size();
  result = same_shape ? CU_GRAPH_EXEC_UPDATE_SUCCESS : CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  require(same_shape, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  for (size_t i = 0; i < steps.size(); ++i) steps[i].second = updated[i].second;
}

}  // namespace

CUgraphNode add_node(Graph& graph, const Ref<Node>& node, std::span<const CUgraphNode> needs) {
  node->needs.assign(needs.begin(), needs.end());
  node->owner = &graph;
  graph.nodes.push_back(node);
  return driver().nodes.add(node);
}

void forget_graph(const Ref<Graph>& graph) {
  for (const Ref<Node>& node : graph->nodes) {
    if (node->child) forget_graph(node->child);
    driver().nodes.remove(driver().nodes.handle_of(node));
  }
  driver().graphs.remove(driver().graphs.handle_of(graph));
}

uint64_t capture_allocation(Stream& stream, uint64_t size) {
  const Device& device = *stream.context->device;
  require(size <= device.total_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  const auto node = std::make_shared<Node>(Node{.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC});
  node->memory = {.bytesize = size, .dptr = driver().addresses.take(round_up(size, block_size))};
  node->memory.poolProps.location = {CU_MEM_LOCATION_TYPE_DEVICE, device.number};
  driver().graph_ranges[node->memory.dptr + size] = node->memory.dptr;
  add_to_capture(stream, node);
  return node->memory.dptr;
}

void capture_free(Stream& stream, uint64_t address) {
  const Allocation* live = allocation_at(address);
  require(!live || live->kind == MemoryKind::graph);
  add_to_capture(stream,
                 std::make_shared<Node>(Node{.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .memory = {.dptr = address}}));
}

void serve(const cuGraphCreate_params& p) { out(p.phGraph) = driver().graphs.add(Graph{}); }
void serve(const cuGraphDestroy_params& p) { forget_graph(driver().graphs.at(p.hGraph)); }

void serve(const cuGraphAddKernelNode_v2_params& p) { add_new_node(p, make_kernel_node(out(p.nodeParams))); }

void serve(const cuGraphAddKernelNode_params& p) { add_new_node(p, make_kernel_node(widen(p.nodeParams))); }

void serve(const cuGraphAddChildGraphNode_params& p) {
  const Node node{.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = clone(*driver().graphs.at(p.childGraph))};
  add_new_node(p, std::make_shared<Node>(node));
}

// Only for conditional nodes with one body, which always runs once.
void serve(const cuGraphAddNode_v2_params& p) {
  require(out(p.nodeParams).type == CU_GRAPH_NODE_TYPE_CONDITIONAL && p.nodeParams->conditional.size == 1);
  const CUgraph body = driver().graphs.add(Graph{});
  const auto node = std::make_shared<Node>(
      Node{.type = CU_GRAPH_NODE_TYPE_CONDITIONAL, .child = driver().graphs.at(body), .body = body});
  p.nodeParams->conditional.phGraph_out = &node->body;
  add_new_node(p, node);
}

// Only for writes of 32 bits.
void serve(const cuGraphAddBatchMemOpNode_params& p) {
  std::vector<std::function<void()>> writes;
  for (const CUstreamBatchMemOpParams& each : std::span(out(p.nodeParams).paramArray, p.nodeParams->count)) {
    require(each.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32);
    writes.push_back(value_write(each.writeValue.address, each.writeValue.value));
  }
  const auto write_all = [writes] {
    for (const auto& write : writes) write();
  };
  add_new_node(p, std::make_shared<Node>(Node{CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, {.effect = write_all}}));
}

void serve(const cuGraphAddDependencies_v2_params& p) {
  for (size_t i = 0; i < p.numDependencies; ++i) driver().nodes.at(p.to[i])->needs.push_back(p.from[i]);
}

void serve(const cuGraphNodeGetDependencies_v2_params& p) {
  const std::vector<CUgraphNode>& needs = driver().nodes.at(p.hNode)->needs;
  size_t& count = out(p.numDependencies);
  count = p.dependencies ? std::min(count, needs.size()) : needs.size();
  if (p.dependencies) std::copy_n(needs.begin(), count, p.dependencies);
}

void serve(const cuGraphDestroyNode_params& p) {
  const Ref<Node> node = driver().nodes.at(p.hNode);
  forbid_memory_nodes(*node->owner);
  std::erase(node->owner->nodes, node);
  for (const Ref<Node>& other : node->owner->nodes) std::erase(other->needs, p.hNode);
  driver().nodes.remove(p.hNode);
}

void serve(const cuGraphConditionalHandleCreate_params& p) { out(p.pHandle_out) = ++driver().last_id; }

void serve(const cuGraphClone_params& p) {
  out(p.phGraphClone) = driver().graphs.handle_of(clone(*driver().graphs.at(p.originalGraph)));
}

void serve(const cuGraphNodeFindInClone_params& p) {
  const auto& nodes = driver().graphs.at(p.hClonedGraph)->nodes;
  const auto found = std::ranges::find(nodes, p.hOriginalNode, &Node::original);
  require(found != nodes.end());
  out(p.phNode) = driver().nodes.handle_of(*found);
}

void serve(const cuGraphMemAllocNodeGetParams_params& p) {
  out(p.params_out) = node_at(p.hNode, CU_GRAPH_NODE_TYPE_MEM_ALLOC)->memory;
}

void serve(const cuGraphMemFreeNodeGetParams_params& p) {
  out(p.dptr_out) = node_at(p.hNode, CU_GRAPH_NODE_TYPE_MEM_FREE)->memory.dptr;
}

void serve(const cuGraphGetNodes_params& p) {
  const auto& nodes = driver().graphs.at(p.hGraph)->nodes;
  size_t& count = out(p.numNodes);
  for (size_t i = 0; p.nodes && i < count; ++i) {
    p.nodes[i] = i < nodes.size() ? driver().nodes.handle_of(nodes[i]) : nullptr;
  }
  count = p.nodes ? std::min(count, nodes.size()) : nodes.size();
}

void serve(const cuGraphNodeGetType_params& p) { out(p.type) = driver().nodes.at(p.hNode)->type; }

void serve(const cuGraphChildGraphNodeGetGraph_params& p) {
  out(p.phGraph) = driver().graphs.handle_of(node_at(p.hNode, CU_GRAPH_NODE_TYPE_GRAPH)->child);
}

void serve(const cuGraphKernelNodeGetParams_v2_params& p) {
  out(p.nodeParams) = node_at(p.hNode, CU_GRAPH_NODE_TYPE_KERNEL)->launch;
}

void serve(const cuGraphKernelNodeGetParams_params& p) {
  std::memcpy(&out(p.nodeParams), &node_at(p.hNode, CU_GRAPH_NODE_TYPE_KERNEL)->launch, sizeof *p.nodeParams);
}

void serve(const cuGraphInstantiate_v2_params& p) { instantiate(p.phGraphExec, p.hGraph); }
void serve(const cuGraphInstantiateWithFlags_params& p) { instantiate(p.phGraphExec, p.hGraph, p.flags); }

void serve(const cuGraphInstantiateWithParams_params& p) {
  instantiate(p.phGraphExec, p.hGraph);
  out(p.instantiateParams).result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
}

void serve(const cuGraphExecUpdate_params& p) { update(p.hGraphExec, p.hGraph, out(p.updateResult_out)); }
void serve(const cuGraphExecUpdate_v2_params& p) { update(p.hGraphExec, p.hGraph, out(p.resultInfo).result); }

void serve(const cuGraphExecKernelNodeSetParams_v2_params& p) {
  auto& steps = driver().executables.at(p.hGraphExec)->steps;
  const auto step = std::find_if(steps.begin(), steps.end(), [&](const auto& s) { return s.first == p.hNode; });
  require(step != steps.end());
  step->second = make_kernel_node(out(p.nodeParams))->work;
}

void serve(const cuGraphExecKernelNodeSetParams_params& p) {
  const CUDA_KERNEL_NODE_PARAMS launch = widen(p.nodeParams);
  serve(cuGraphExecKernelNodeSetParams_v2_params{p.hGraphExec, p.hNode, &launch});
}

void serve(const cuGraphLaunch_params& p) {
  const Ref<Stream> stream = stream_at(p.hStream);
  forbid_if_capturing(*stream);
  allocate_and_free(*driver().executables.at(p.hGraph));
  for (const auto& [node, work] : driver().executables.at(p.hGraph)->steps) {
    submit(stream, work, CU_GRAPH_NODE_TYPE_GRAPH);
  }
}

void serve(const cuGraphExecDestroy_params& p) { driver().executables.remove(p.hGraphExec); }

}  // namespace sim
