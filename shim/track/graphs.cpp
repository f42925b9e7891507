#include "shim/track/graphs.h"
#include "core/model/graph_tensors.h"
#include "core/topics.h"
#include "shim/track/graph_nodes.h"

namespace cudawatch {

void Graphs::note_node(Call& call, CUgraph graph, CUgraphNode node) {
  const StackId stack = call.stack();
  (*births_.lock())[graph][node] = {stack, model_.memory.tensors.clock()};
}

void Graphs::note_captured(Call& call, CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  const CUgraphNode* latest = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  size_t count = 0;
  driver.cuStreamGetCaptureInfo_v3(stream, &status, nullptr, &graph, &latest, &edges, &count);
  if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1) note_node(call, graph, latest[0]);
}

void Graphs::after(Call& call, const event::Launch& launch) {
  if (!launch.runs && launch.place != nullptr && launch.accepted) note_captured(call, launch.stream);
}

void Graphs::after(Call& call, const event::Allocate& allocate) {
  if (!allocate.stream || allocate.is_tracked || !call.succeeded() || allocate.created == nullptr) return;
  note_captured(call, *allocate.stream);
  // The driver shows nothing at the address until the graph runs, but the capture may use it at once.
  if (allocate.bytes > 0) model_.memory.forget_freed(number_at(allocate.created), allocate.bytes);
}

void Graphs::after(Call& call, const event::Free& free) {
  if (free.stream && !free.is_tracked && call.succeeded()) note_captured(call, *free.stream);
}

void Graphs::after(Call& call, const event::CloneGraph& clone) {
  const auto graphs = births_.lock();
  if (!call.succeeded() || !graphs->contains(clone.original)) return;
  const CUgraph made = *static_cast<const CUgraph*>(clone.created);
  const auto& stacks = graphs->at(clone.original);
  for (const CUgraphNode node : nodes_in(clone.original)) {
    CUgraphNode copy = nullptr;
    if (stacks.contains(node) && driver.cuGraphNodeFindInClone(&copy, node, made) == CUDA_SUCCESS) {
      (*graphs)[made][copy] = stacks.at(node);
    }
  }
}

void Graphs::after(Call& call, const event::AddNode& add) {
  if (call.succeeded()) note_node(call, add.graph, *add.created);
}

Graphs::Birth Graphs::birth_of(Call& call, CUgraph graph, CUgraphNode node) {
  const Birth now{call.stack(), model_.memory.tensors.clock()};
  const auto graphs = births_.lock();
  const auto births = graphs->find(graph);
  return births != graphs->end() && births->second.contains(node) ? births->second.at(node) : now;
}

void Graphs::add_kernel(Call& call, const event::KernelCall& kernel, CUgraphNode node, Birth birth, Graph& into) {
  const ContextRef named = kernel.context != nullptr ? registry_.find(kernel.context) : nullptr;
  const LiveContext* context = named ? named.get() : call.context();
  if (context == nullptr) return;
  into.nodes.push_back({number_of(node), {.stack = birth.stack}});
  kernels_.describe(call, *context, kernel, into.nodes.back().launch);
  into.nodes.back().launch.tensor_clock = birth.tensor_clock;
}

// In the order by which an update pairs nodes. `parent` is the outermost node that holds `graph`, if it is a child.
void Graphs::read(Call& call, CUgraph graph, CUgraphNode parent, Graph& into) {
  const std::optional<SortedNodes> sorted = SortedNodes::of(graph);
  for (const CUgraphNode node : sorted ? sorted->handles : nodes_in(graph)) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    driver.cuGraphNodeGetType(node, &type);
    const CUgraphNode known_by = parent != nullptr ? parent : node;
    CUDA_KERNEL_NODE_PARAMS_v2 kernel{};
    CUgraph child = nullptr;
    CUDA_MEM_ALLOC_NODE_PARAMS allocation{};
    CUdeviceptr freed = 0;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && driver.cuGraphKernelNodeGetParams_v2(node, &kernel) == CUDA_SUCCESS) {
      if (own_functions_.lock()->contains(kernel.func)) {
        into.own_kernels.push_back(number_at(kernel.kernelParams[0]));
      } else {
        add_kernel(call, event::KernelCall::of_node(kernel), known_by, birth_of(call, graph, node), into);
      }
    } else if (type == CU_GRAPH_NODE_TYPE_GRAPH && driver.cuGraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS) {
      read(call, child, known_by, into);
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
               driver.cuGraphMemAllocNodeGetParams(node, &allocation) == CUDA_SUCCESS) {
      into.memory_nodes.push_back(
          {allocation.dptr, allocation.bytesize, allocation.poolProps.location.id, birth_of(call, graph, node).stack});
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE &&
               driver.cuGraphMemFreeNodeGetParams(node, &freed) == CUDA_SUCCESS) {
      const auto own =
          std::ranges::find(into.memory_nodes.rbegin(), into.memory_nodes.rend(), freed, &Graph::MemoryNode::address);
      const bool is_own = own != into.memory_nodes.rend();
      into.memory_nodes.push_back({freed, 0, is_own ? own->device : 0, birth_of(call, graph, node).stack, is_own});
    } else if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
      into.has_unseen_kernels = true;
      model_.findings.note_coverage(topics::conditional_nodes,
                                    "kernels inside a graph's conditional nodes are not counted or checked");
    } else if (type != CU_GRAPH_NODE_TYPE_MEMCPY && type != CU_GRAPH_NODE_TYPE_MEMSET &&
               type != CU_GRAPH_NODE_TYPE_EMPTY) {
      into.has_outside_order = true;
    }
  }
}

void Graphs::before(Call& call, event::Instantiate& instantiate) {
  instantiate.kernels = std::make_shared<Graph>();
  if (instantiate.graph != nullptr && (call.is_wrapped() || call.succeeded()))
    read(call, instantiate.graph, nullptr, *instantiate.kernels);
}

void Graphs::after(Call& call, const event::Instantiate& instantiate) {
  if (!call.succeeded()) return;
  watch_tensors(*instantiate.kernels, model_);
  (*executables_.lock())[*static_cast<const CUgraphExec*>(instantiate.created)] = {instantiate.kernels};
}

std::vector<Graph::Node>& Graphs::Executable::nodes_to_change() {
  if (std::exchange(is_tallied, false)) graph = std::make_shared<Graph>(*graph);
  frees = 0;
  return graph->nodes;
}

void Graphs::after(Call& call, event::UpdateExecutable& update) {
  if (!call.succeeded()) return;
  update.kernels = std::make_shared<Graph>();
  if (update.graph != nullptr) {
    read(call, update.graph, update.node, *update.kernels);
  } else {
    add_kernel(call, update.kernel, update.node, birth_of(call, nullptr, nullptr), *update.kernels);
  }
  watch_tensors(*update.kernels, model_);
  const auto executables = executables_.lock();
  const auto found = executables->find(update.executable);
  if (found == executables->end()) return;
  std::vector<Graph::Node>& nodes = found->second.nodes_to_change();
  if (update.node == nullptr) {
    found->second.graph->memory_nodes = update.kernels->memory_nodes;
    found->second.graph->own_kernels = update.kernels->own_kernels;
  }
  // Programs that update many nodes go through them in order, so that search starts where the last one ended.
  size_t& at = found->second.last_updated;
  if (update.graph != nullptr) at = 0;
  // They are paired in order, as the driver does. The program goes on naming nodes by the first graph's handles.
  auto next = update.kernels->nodes.begin();
  for (size_t tried = 0; tried < nodes.size() && next != update.kernels->nodes.end(); ++tried, ++at) {
    Graph::Node& node = nodes[at %= nodes.size()];
    if (update.node != nullptr && node.handle != number_of(update.node)) continue;
    node.launch = next->launch;
    node.tensors = next++->tensors;
  }
}

void Graphs::after(Call& call, const event::EnableNode& enable) {
  const auto executables = executables_.lock();
  const auto found = executables->find(enable.executable);
  if (!call.succeeded() || found == executables->end()) return;
  for (Graph::Node& node : found->second.nodes_to_change()) {
    if (node.handle == number_of(enable.node)) node.enabled = enable.enabled;
  }
}

void Graphs::tally(Graph& graph) {
  std::map<std::pair<const Kernel*, ConfigurationRecord*>, uint64_t> times;
  for (const Graph::Node& node : graph.nodes) {
    const Launch& launch = node.launch;
    if (node.enabled)
      ++times[{launch.kernel, model_.kernels.configuration(*launch.kernel, launch.shape, launch.stack)}];
  }
  graph.tallies.clear();
  for (const auto& [what, count] : times) graph.tallies.push_back({what.first, what.second, count});
}

OrderLock Graphs::before(Call& call, event::LaunchGraph& launch) {
  locate(call, launch, captures_);
  if (launch.runs) {
    const auto executables = executables_.lock();
    const auto found = executables->find(launch.executable);
    launch.runs = found != executables->end();
    if (!launch.runs) return {};
    Executable& known = found->second;
    if (!std::exchange(known.is_tallied, true)) tally(*known.graph);
    const uint64_t frees = model_.memory.frees() + model_.memory.tensors.watched_frees();
    launch.follows_frees = std::exchange(known.frees, frees) != frees;
    launch.work->launch = {.stack = call.stack(), .scope = call.scope()};
    launch.work->graph = known.graph;
    for (const Graph::MemoryNode& node : known.graph->memory_nodes) {
      if (launch.follows_frees && node.bytes > 0) model_.memory.forget_freed(node.address, node.bytes);
    }
  }
  return take_turn(launch);
}

// An allocation that is still live from the last replay is replaced, as AutoFreeOnLaunch does.
void Graphs::replay_memory(const Graph& graph, LiveContext& context, CUstream stream) {
  for (const Graph::MemoryNode& node : graph.memory_nodes) {
    if (node.bytes == 0) {
      model_.memory.release(node.address, Releaser::device_free,
                            {.stack = node.stack, .stream = number_of(stream), .is_remembered = !node.frees_its_own});
    } else {
      model_.memory.add(node.device == context.device ? context.model : contexts_.record_for(node.device),
                        {Kind::graph_memory, node.address, node.bytes, node.stack});
    }
  }
}

void Graphs::after(Call&, const event::LaunchGraph& launch, OrderLock) {
  if (!launch.runs) return;
  const std::shared_ptr<const Graph> graph = std::move(launch.work->graph);
  if (!launch.accepted) return;
  replay_memory(*graph, *launch.place->context, launch.stream);
  add_relaxed(graph->replays);
  add_relaxed(launch.place->context->model.record->graph_launches);
  for (const Graph::Tally& each : graph->tallies)
    KernelTable::count(*each.kernel, each.configuration, true, each.times);
}

}  // namespace cudawatch
