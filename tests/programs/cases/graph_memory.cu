// Memory that graphs allocate, clones, and captures that make no new graph or begin unseen.
#include "tests/programs/cases/kernels.h"

static int type_of(const void* pointer) {
  cudaPointerAttributes attributes{};
  OK(cudaPointerGetAttributes(&attributes, pointer));
  return attributes.type;
}

//! warning: leak
//! says: 64 MiB; outlives the graph
//! totals: allocations=1 frees=1 peak_bytes=67108864
CASE(graphs_allocation_never_freed) {
  float* data = nullptr;
  const Recording recording([&](cudaStream_t stream) {
    OK(cudaMallocAsync(&data, 64 * MiB, stream));  // <- leak
    step<<<1, 1, 0, stream>>>(data);
  });
  EXPECT(type_of(data), cudaMemoryTypeUnregistered);
  OK(cudaGraphLaunch(recording.executable, recording.stream));
  OK(cudaStreamSynchronize(recording.stream));
  EXPECT(type_of(data), cudaMemoryTypeDevice);
  if (fixed) OK(cudaFree(data));
}

//! totals: allocations=3 frees=3 live_bytes=0 peak_bytes=67108864
CASE(graphs_scratch_counts_once_for_each_replay) {
  const Recording recording([](cudaStream_t stream) {
    float* scratch = nullptr;
    OK(cudaMallocAsync(&scratch, 64 * MiB, stream));
    step<<<1, 1, 0, stream>>>(scratch);
    OK(cudaFreeAsync(scratch, stream));
  });
  for (int i = 0; i < 3; ++i) OK(cudaGraphLaunch(recording.executable, recording.stream));
  OK(cudaStreamSynchronize(recording.stream));
}

//! totals: allocations=3 live_bytes=0 peak_bytes=67108864
CASE(graph_frees_on_launch) {
  float* data = nullptr;
  Recording recording([&](cudaStream_t stream) { OK(cudaMallocAsync(&data, 64 * MiB, stream)); });
  OK(cudaGraphExecDestroy(recording.executable));
  OK(cudaGraphInstantiate(&recording.executable, recording.graph, cudaGraphInstantiateFlagAutoFreeOnLaunch));
  for (int i = 0; i < 3; ++i) OK(cudaGraphLaunch(recording.executable, recording.stream));
  OK(cudaStreamSynchronize(recording.stream));
  OK(cudaFree(data));
}

//! error: use-after-free
//! kernel: hold
//! related: allocation free
CASE(graphs_allocation_used_after_its_free) {
  float* data = nullptr;
  const Recording recording([&](cudaStream_t stream) {
    OK(cudaMallocAsync(&data, MiB, stream));  // <- allocation
    step<<<1, 1, 0, stream>>>(data);
  });
  for (volatile int round = 0; round < 2; ++round) {
    OK(cudaGraphLaunch(recording.executable, recording.stream));
    OK(cudaFreeAsync(data, recording.stream));  // <- free
    OK(cudaStreamSynchronize(recording.stream));
  }
  if (!fixed) hold<<<1, 1, 0, recording.stream>>>(data, 0);  // <- use-after-free
  OK(cudaStreamSynchronize(recording.stream));
}

CASE(graph_is_given_an_address_that_was_freed) {
  OK(cudaFree(allocate(4 * MiB)));
  const Recording recording([](cudaStream_t stream) {
    float* scratch = nullptr;
    OK(cudaMallocAsync(&scratch, 4 * MiB, stream));
    OK(cudaMemsetAsync(scratch, 0, KiB, stream));
    OK(cudaFreeAsync(scratch, stream));
  });
}

CASE(copy_captured_between_a_graphs_free_and_its_next_launch) {
  float* data = nullptr;
  const Recording producer([&](cudaStream_t stream) { OK(cudaMallocAsync(&data, MiB, stream)); });
  OK(cudaGraphLaunch(producer.executable, producer.stream));
  OK(cudaFreeAsync(data, producer.stream));
  OK(cudaStreamSynchronize(producer.stream));
  const Recording consumer([&](cudaStream_t stream) { OK(cudaMemsetAsync(data, 0, KiB, stream)); });
}

//! options: --memory-limit 256MiB
//! changes: yes
//! error: out-of-memory
CASE(limit_covers_graphs) {
  const Recording recording([&](cudaStream_t stream) {
    float *first = nullptr, *second = nullptr;
    OK(cudaMallocAsync(&first, 160 * MiB, stream));
    if (fixed) OK(cudaFreeAsync(first, stream));
    OK(cudaMallocAsync(&second, 160 * MiB, stream));
    if (!fixed) OK(cudaFreeAsync(first, stream));
    OK(cudaFreeAsync(second, stream));
  });
  EXPECT(cudaGraphLaunch(recording.executable, recording.stream), fixed ? 0 : 2);  // <- out-of-memory
  OK(cudaStreamSynchronize(recording.stream));
}

//! watched: no
CASE(conforms_in_cloning) {
  const Recording recording([](cudaStream_t stream) {
    float* scratch = nullptr;
    OK(cudaMallocAsync(&scratch, MiB, stream));
    OK(cudaFreeAsync(scratch, stream));
  });
  CUgraph clone = nullptr;
  EXPECT(cuGraphClone(&clone, recording.graph), 801);
}

//! error: kernel-fault
//! kernel: write_at
CASE(fault_in_a_clone_names_the_captured_launch) {
  float* data = allocate(KiB);
  const Recording recording([&](cudaStream_t stream) {
    write_at<<<1, 1, 0, stream>>>(data, offset_that(fixed));  // <- kernel-fault
  });
  CUgraph clone = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cuGraphClone(&clone, recording.graph));
  OK(cudaGraphInstantiate(&executable, clone));
  OK(cudaGraphLaunch(executable, recording.stream));
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! warning: growth
//! says: 300; graphs
CASE(clones_pile_up) {
  const Recording recording([](cudaStream_t stream) { nothing<<<1, 1, 0, stream>>>(); });
  for (int i = 0; i < 300; ++i) {
    CUgraph clone = nullptr;
    OK(cuGraphClone(&clone, recording.graph));  // <- growth
    if (fixed) OK(cuGraphDestroy(clone));
  }
}

CASE(conditional_bodies_do_not_pile_up) {
  const cudaStream_t stream = make_stream();
  CUgraph graph = nullptr;
  OK(cuGraphCreate(&graph, 0));
  for (int i = 0; i < 150; ++i) {
    CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_CONDITIONAL};
    CUDA_CONDITIONAL_NODE_PARAMS& condition = node.conditional;
    condition = {0, CU_GRAPH_COND_TYPE_IF, 1};
    OK(cuCtxGetCurrent(&condition.ctx));
    OK(cuGraphConditionalHandleCreate(&condition.handle, graph, condition.ctx, 1, CU_GRAPH_COND_ASSIGN_DEFAULT));
    CUgraphNode added = nullptr;
    OK(cuGraphAddNode(&added, graph, nullptr, nullptr, 0, &node));
    CUgraph body = condition.phGraph_out[0];
    OK(cuStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
    nothing<<<1, 1, 0, stream>>>();
    OK(cudaStreamEndCapture(stream, &body));
  }
  OK(cuGraphDestroy(graph));
}

//! simulator:
//! totals: allocations=1 launches=4
CASE(capture_begun_by_a_newer_call_gets_no_marks) {
  const cudaStream_t stream = make_stream(cudaStreamDefault);
  nothing<<<1, 1, 0, stream>>>();
  simulate_unknown_capture_call(stream);
  float* scratch = nullptr;
  OK(cudaMallocAsync(&scratch, KiB, stream));
  for (int i = 0; i < 2; ++i) step<<<1, 1, 0, stream>>>(scratch);
  OK(cudaFreeAsync(scratch, stream));
  cudaGraph_t graph = nullptr;
  OK(cudaStreamEndCapture(stream, &graph));
  size_t nodes = 0;
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  EXPECT(nodes, 4);
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphLaunch(executable, stream));
  nothing<<<1, 1, 0, stream>>>();
  OK(cudaStreamSynchronize(stream));
}
