#include "shim/blame/graph_marks.h"

#include <deque>

#include "shim/blame/counter_page.h"

namespace cudawatch {
namespace {

constexpr size_t marked_graphs = 8192;
constexpr size_t graph_counter_bytes = GraphProgress::lanes * sizeof(uint32_t);
constexpr std::string_view marks_refused = "the driver refused them";

// Few threads that each have little to keep track of.
bool is_small(const Launch& launch) {
  const KernelLimits& kernel = launch.kernel->record->limits;
  return launch.shape.grid.volume() * launch.shape.block.volume() <= 16384 && kernel.registers <= 32 &&
         kernel.static_shared + launch.shape.shared_bytes <= KiB;
}

// A child graph is one step, with all its kernels.
void enter_kernels(Graph& graph, SortedNodes& nodes) {
  std::unordered_map<uint64_t, uint32_t> steps;
  for (uint32_t step = 0; step < nodes.handles.size(); ++step) steps[number_of(nodes.handles[step])] = step;
  for (Graph::Node& node : graph.nodes) {
    GraphStep& step = nodes.steps[node.step = steps[node.handle]];
    step.place = hash_of(step.place, node.launch.kernel->id, node.launch.stack);
    step.is_small = step.is_small && is_small(node.launch);
  }
}

CUstreamBatchMemOpParams write_to_lane(CUdeviceptr counters, uint32_t lane, uint32_t value) {
  CUstreamBatchMemOpParams write{};
  write.writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
  write.writeValue.address = counters + lane * sizeof(uint32_t);
  write.writeValue.value = value;
  return write;
}

}  // namespace

// A graph keeps its own for as long as a stream's log holds it, which may be longer than its context lives.
struct GraphMarks::Counters : std::enable_shared_from_this<Counters> {
  // Null if there are none left. The longest unused go first, since a graph that was destroyed may still be running.
  std::shared_ptr<uint32_t> take(CUdeviceptr& on_device) {
    size_t offset = 0;
    if (const std::lock_guard lock(mutex); taken < marked_graphs) {
      offset = taken++ * graph_counter_bytes;
    } else if (!spare.empty()) {
      offset = spare.front();
      spare.pop_front();
    } else {
      return nullptr;
    }
    on_device = page.on_device(offset);
    return {page.on_host(offset), [self = shared_from_this(), offset](uint32_t*) {
              const std::lock_guard lock(self->mutex);
              self->spare.push_back(offset);
            }};
  }

  CounterPage page{marked_graphs * graph_counter_bytes};
  std::mutex mutex;
  size_t taken = 0;
  std::deque<size_t> spare;
};

struct GraphMarks::OfContext {
  ~OfContext() { counters->page.has_lost_context = owner->destroyed; }

  const LiveContext* owner = nullptr;
  std::shared_ptr<Counters> counters = std::make_shared<Counters>();
  bool works = false;
};

void GraphMarks::on(const event::ContextOpened& opened) {
  if (blame_ == Blame::dump || blame_ == Blame::off || !opened.is_wrapped) return;
  OfContext& context = opened.context.get<OfContext>();
  context.owner = &opened.context;
  context.works = context.counters->page.map(opened.context.handle) == CUDA_SUCCESS;
}

// The driver lets no node be removed from a graph that has memory nodes, or is being captured.
std::string_view GraphMarks::obstacle_to(const event::Instantiate& instantiate, const LiveContext* context) const {
  const Graph& graph = *instantiate.kernels;
  if (has_fixed_nodes(instantiate.graph)) return "it has nodes that allocate, free or branch";
  if ((instantiate.flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) return "it can be launched from the device";
  if (captures_.any()) return "it was instantiated during a capture";
  const auto is_elsewhere = [&](const Graph::Node& node) {
    return node.launch.kernel->record->context != context->model.id;
  };
  if (context == nullptr || std::ranges::any_of(graph.nodes, is_elsewhere))
    return "it has kernels outside the context that instantiated it";
  const auto* marks = context->find<OfContext>();
  return marks != nullptr && marks->works ? "" : "they could not be set up";
}

bool GraphMarks::add(const Marked& marked, CUgraph graph, const SortedNodes& nodes, Added& added) {
  const auto add_node = [&](const std::vector<CUgraphNode>& after, std::vector<CUstreamBatchMemOpParams> writes) {
    const CUDA_BATCH_MEM_OP_NODE_PARAMS batch{marked.context, static_cast<unsigned>(writes.size()), writes.data(), 0};
    CUgraphNode node = nullptr;
    if (driver.cuGraphAddBatchMemOpNode(&node, graph, after.data(), after.size(), &batch) != CUDA_SUCCESS) return false;
    added.emplace_back(node, after.front());
    return true;
  };
  const bool is_in_line = marked.progress->placing == GraphProgress::Placing::in_line;
  std::array<CUgraphNode, GraphProgress::lanes> latest{};
  for (const GraphProgress::Mark& mark : marked.progress->marks) {
    std::vector<CUgraphNode> after{nodes.handles[mark.step]};
    if (latest[mark.lane] != nullptr && !is_in_line) after.push_back(latest[mark.lane]);
    if (!add_node(after, {write_to_lane(marked.counters, mark.lane, mark.value())})) return false;
    latest[mark.lane] = added.back().first;
    if (is_in_line && driver.cuGraphAddDependencies_v2(graph, &latest[mark.lane], &nodes.handles[mark.step + 1],
                                                       nullptr, 1) != CUDA_SUCCESS)
      return false;
  }
  // A node's value is fixed, so the last one clears the counters for the next replay.
  std::vector<CUgraphNode> ends = nodes.sinks;
  std::vector<CUstreamBatchMemOpParams> clears;
  for (uint32_t lane = 0; lane < GraphProgress::lanes; ++lane) {
    if (latest[lane] == nullptr) continue;
    ends.push_back(latest[lane]);
    clears.push_back(write_to_lane(marked.counters, lane, 0));
  }
  return add_node(ends, clears);
}

void GraphMarks::remove(const Added& added) {
  for (auto node = added.rbegin(); node != added.rend(); ++node) driver.cuGraphDestroyNode(node->first);
}

GraphMarks::Attempt GraphMarks::before(Call& call, const event::Instantiate& instantiate) {
  Graph& graph = *instantiate.kernels;
  if (blame_ == Blame::dump || blame_ == Blame::off || graph.nodes.empty()) return {};
  const LiveContext* context = call.known_context();
  graph.unmarked_because = call.is_wrapped() ? obstacle_to(instantiate, context) : "cudawatch was not preloaded";
  if (!graph.unmarked_because.empty()) return {};

  std::optional<SortedNodes> nodes = SortedNodes::of(instantiate.graph);
  Marked marked{.context = context->handle};
  std::shared_ptr<uint32_t> counters = context->find<OfContext>()->counters->take(marked.counters);
  if (!nodes || !counters) {
    graph.unmarked_because = nodes ? "the process has too many graphs" : marks_refused;
    return {};
  }
  enter_kernels(graph, *nodes);
  using Placing = GraphProgress::Placing;
  marked.progress = graph.progress = std::make_shared<GraphProgress>(
      nodes->steps, blame_ == Blame::sync ? Placing::in_line : Placing::beside, std::move(counters));
  Added added;
  if (graph.progress->marks.empty() || add(marked, instantiate.graph, *nodes, added)) return {marked, added};
  remove(added);
  graph.progress = nullptr;
  graph.unmarked_because = marks_refused;
  return {};
}

void GraphMarks::after(Call& call, const event::Instantiate& instantiate, const Attempt& attempt) {
  remove(attempt.added);
  const bool has_marks = !attempt.added.empty() && call.succeeded();
  if (!attempt.added.empty() && !has_marks) {
    instantiate.kernels->progress = nullptr;
    instantiate.kernels->unmarked_because = marks_refused;
    call.answer(instantiate.repeat());
  }
  if (!call.succeeded()) return;
  // The handle may be that of one which ended with its context.
  const CUgraphExec made = *static_cast<const CUgraphExec*>(instantiate.created);
  const auto all = marked_.lock();
  all->erase(made);
  if (has_marks) all->emplace(made, attempt.marked);
}

GraphMarks::Added GraphMarks::before(Call& call, const event::UpdateExecutable& update) {
  if (update.node != nullptr || update.graph == nullptr || !call.is_wrapped()) return {};
  Marked marked;
  if (const auto all = marked_.lock(); all->contains(update.executable)) marked = all->at(update.executable);
  const std::optional<SortedNodes> nodes = marked.progress ? SortedNodes::of(update.graph) : std::nullopt;
  // Any other graph is refused, with marks or without.
  if (!nodes || nodes->steps.size() != marked.progress->steps.size() || has_fixed_nodes(update.graph)) return {};
  Added added;
  add(marked, update.graph, *nodes, added);
  return added;
}

void GraphMarks::after(Call& call, const event::UpdateExecutable& update, const Added& added) {
  remove(added);
  for (CUgraphNode* blamed : update.blamed) {
    if (blamed == nullptr || call.succeeded()) continue;
    const auto mark = std::ranges::find(added, *blamed, &Added::value_type::first);
    if (mark != added.end()) *blamed = mark->second;
  }
}

}  // namespace cudawatch
