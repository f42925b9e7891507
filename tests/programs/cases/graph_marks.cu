// Faults inside graphs, and what a program can see of its own graph.
#include "tests/programs/cases/kernels.h"

namespace {

// Two kernels in turn, so that no two neighbours are alike.
void add_innocents(cudaStream_t stream, float* data, int pairs) {
  for (int i = 0; i < pairs; ++i) {
    step<<<1, 1, 0, stream>>>(data);
    step_span<<<1, 1, 0, stream>>>({1, data});
  }
}

float first_of(const float* data) {
  float value = 0;
  OK(cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
  size_t count = 0;
  OK(cuGraphGetNodes(graph, nullptr, &count));
  std::vector<CUgraphNode> nodes(count);
  OK(cuGraphGetNodes(graph, nodes.data(), &count));
  return nodes;
}

// Each node, followed by those that it needs.
std::vector<CUgraphNode> shape_of(CUgraph graph) {
  std::vector<CUgraphNode> shape;
  for (const CUgraphNode node : nodes_of(graph)) {
    CUgraphNode needs[8];
    CUgraphEdgeData edges[8];
    size_t count = 8;
    OK(cuGraphNodeGetDependencies(node, needs, edges, &count));
    shape.push_back(node);
    shape.insert(shape.end(), needs, needs + count);
  }
  return shape;
}

cudaGraph_t capture(cudaStream_t stream, const std::function<void()>& record) {
  cudaGraph_t graph = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  record();
  OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

void wait_for_stream(cudaStream_t waiter, cudaStream_t other) {
  cudaEvent_t event = nullptr;
  OK(cudaEventCreate(&event));
  OK(cudaEventRecord(event, other));
  OK(cudaStreamWaitEvent(waiter, event));
  OK(cudaEventDestroy(event));
}

// The simulator runs no kernel, so only a GPU has a result.
void expect_result(const float* data, float expected) {
  if (!is_simulated()) EXPECT(first_of(data), expected);
}

void use_own_graph() {
  float *first = allocate(KiB), *second = allocate(KiB);
  for (float* data : {first, second}) OK(cudaMemset(data, 0, KiB));
  OK(cudaDeviceSynchronize());
  const cudaStream_t stream = make_stream(), side = make_stream();
  const auto record = [&](float* data, int pairs) {
    return capture(stream, [&] {
      add_innocents(stream, data, pairs);
      wait_for_stream(side, stream);
      add_innocents(side, data + 1, 1);
      add_innocents(stream, data, 1);
      wait_for_stream(stream, side);
    });
  };
  const auto run = [&](cudaGraphExec_t executable) {
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
  };
  const cudaGraph_t graph = record(first, 3), same = record(second, 3), longer = record(second, 4);
  const std::vector<CUgraphNode> shape = shape_of(graph), same_shape = shape_of(same);
  cudaGraphExec_t executable = nullptr, of_clone = nullptr;
  OK(cudaGraphInstantiate(&executable, graph));
  EXPECT(shape_of(graph) == shape, true);
  run(executable);
  expect_result(first, 8);

  cudaGraphExecUpdateResultInfo outcome{};
  OK(cudaGraphExecUpdate(executable, same, &outcome));
  EXPECT(shape_of(same) == same_shape, true);
  run(executable);
  expect_result(second, 8);
  EXPECT(cudaGraphExecUpdate(executable, longer, &outcome), cudaErrorGraphExecUpdateFailure);
  EXPECT(outcome.result, cudaGraphExecUpdateErrorTopologyChanged);
  cudaGetLastError();

  void* arguments[] = {&first};
  const cudaKernelNodeParams changed{reinterpret_cast<void*>(step), 1, 1, 0, arguments};
  OK(cudaGraphExecKernelNodeSetParams(executable, nodes_of(graph)[2], &changed));
  run(executable);
  expect_result(first, 9);
  expect_result(second, 15);

  CUgraph clone = nullptr;
  OK(cuGraphClone(&clone, graph));
  EXPECT(nodes_of(clone).size(), 10);
  OK(cudaGraphInstantiate(&of_clone, clone));
  OK(cudaGraphExecUpdate(of_clone, graph, &outcome));
  run(of_clone);
  expect_result(first, 17);
  for (const cudaGraphExec_t each : {executable, of_clone}) OK(cudaGraphExecDestroy(each));
  for (const cudaGraph_t each : {graph, same, longer, clone}) OK(cudaGraphDestroy(each));
  free_all({first, second});
}

}  // namespace

//! allows: api-error
CASE(program_sees_its_own_graph) { use_own_graph(); }

//! options: --blame sync
//! allows: api-error
CASE(program_sees_its_own_graph_under_sync) { use_own_graph(); }

//! error: kernel-fault
//! certain: no
//! kernel: write_at
//! says: probably write_at; in a graph; --blame sync
//! related: culprit
CASE(fault_inside_a_graph) {
  float* data = allocate(KiB);
  const Recording recording([&](cudaStream_t stream) {
    add_innocents(stream, data, 6);
    write_at<<<1, 1, 0, stream>>>(data, offset_that(fixed));  // <- culprit
    add_innocents(stream, data, 6);
  });
  OK(cudaGraphLaunch(recording.executable, recording.stream));  // <- kernel-fault
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! options: --blame sync
//! error: kernel-fault
//! kernel: write_at
//! related: replay
CASE(fault_inside_a_branch_of_a_graph_under_sync) {
  float* data = allocate(KiB);
  const cudaStream_t side = make_stream();
  const Recording recording([&](cudaStream_t stream) {
    add_innocents(stream, data, 100);
    wait_for_stream(side, stream);
    write_at<<<1, 1, 0, side>>>(data, offset_that(fixed));  // <- kernel-fault
    add_innocents(stream, data, 2);
    wait_for_stream(stream, side);
    add_innocents(stream, data, 100);
  });
  OK(cudaGraphLaunch(recording.executable, recording.stream));  // <- replay
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! error: kernel-fault
//! certain: no
//! kernel: write_at
//! related: culprit
CASE(fault_at_the_start_of_a_later_replay) {
  float* data = allocate(KiB);
  const auto record = [&](cudaStream_t stream, bool stays_inside) {
    write_at<<<1, 1, 0, stream>>>(data, offset_that(stays_inside));  // <- culprit
    add_innocents(stream, data, 6);
  };
  const Recording recording([&](cudaStream_t stream) { record(stream, true); });
  for (int i = 0; i < 2; ++i) OK(cudaGraphLaunch(recording.executable, recording.stream));
  const cudaGraph_t next = capture(recording.stream, [&] { record(recording.stream, fixed); });
  cudaGraphExecUpdateResultInfo outcome{};
  OK(cudaGraphExecUpdate(recording.executable, next, &outcome));
  OK(cudaGraphLaunch(recording.executable, recording.stream));  // <- kernel-fault
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! options: --blame sync
//! error: kernel-fault
//! kernel: write_at
CASE(update_from_a_graph_whose_branches_were_made_in_another_order) {
  float* data = allocate(KiB);
  const auto build = [&](bool is_reversed, bool stays_inside) {
    cudaGraph_t graph = nullptr;
    cudaGraphNode_t branches[2], join = nullptr;
    OK(cudaGraphCreate(&graph, 0));
    long offset = 0;
    void* arguments[] = {&data, &offset};
    const cudaKernelNodeParams innocent{reinterpret_cast<void*>(step), 1, 1, 0, arguments};
    const cudaKernelNodeParams guilty{reinterpret_cast<void*>(write_at), 1, 1, 0, arguments};
    if (!is_reversed) OK(cudaGraphAddKernelNode(&branches[0], graph, nullptr, 0, &innocent));
    offset = offset_that(stays_inside);
    OK(cudaGraphAddKernelNode(&branches[1], graph, nullptr, 0, &guilty));  // <- kernel-fault
    if (is_reversed) OK(cudaGraphAddKernelNode(&branches[0], graph, nullptr, 0, &innocent));
    OK(cudaGraphAddKernelNode(&join, graph, branches, 2, &innocent));
    return graph;
  };
  cudaGraphExec_t executable = nullptr;
  cudaGraphExecUpdateResultInfo outcome{};
  OK(cudaGraphInstantiate(&executable, build(false, true)));
  OK(cudaGraphExecUpdate(executable, build(true, fixed), &outcome));
  OK(cudaGraphLaunch(executable, nullptr));
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! error: kernel-fault
//! certain: no
//! says: no progress marks, because it has nodes that allocate; write_at; --blame dump
CASE(fault_inside_a_graph_that_allocates) {
  float* data = allocate(KiB);
  const Recording recording([&](cudaStream_t stream) {
    float* scratch = nullptr;
    OK(cudaMallocAsync(&scratch, KiB, stream));
    step<<<1, 1, 0, stream>>>(scratch);
    write_at<<<1, 1, 0, stream>>>(data, offset_that(fixed));
    OK(cudaFreeAsync(scratch, stream));
  });
  EXPECT(nodes_of(recording.graph).size(), 4);
  OK(cudaGraphLaunch(recording.executable, recording.stream));  // <- kernel-fault
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! error: kernel-fault
//! certain: no
//! kernel: write_at
//! related: culprit
CASE(fault_after_programmatic_edges) {
  float* data = allocate(KiB);
  const Recording recording([&](cudaStream_t stream) {
    cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{1, 1, 0, stream, &overlap, 1};
    for (int i = 0; i < 4; ++i) {
      OK(cudaLaunchKernelEx(&config, step, data));
      OK(cudaLaunchKernelEx(&config, step_span, Span{1, data}));
    }
    write_at<<<1, 1, 0, stream>>>(data, offset_that(fixed));  // <- culprit
    add_innocents(stream, data, 1);
  });
  EXPECT(nodes_of(recording.graph).size(), 11);
  OK(cudaGraphLaunch(recording.executable, recording.stream));  // <- kernel-fault
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! simulator: CUDASIM_FAIL_ONCE=cuGraphInstantiateWithFlags
//! changes:
//! error: kernel-fault
//! certain: no
//! says: because the driver refused them
CASE(graph_whose_marks_are_refused_is_made_without) {
  float* data = allocate(KiB);
  const Recording recording([&](cudaStream_t stream) {
    add_innocents(stream, data, 1);
    write_at<<<1, 1, 0, stream>>>(data, offset_that(fixed));
  });
  OK(cudaGraphLaunch(recording.executable, recording.stream));  // <- kernel-fault
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}
