// Calls from the wrong thread, process or moment.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "tests/programs/cases/kernels.h"

//! error: no-context
//! says: cuCtxSetCurrent
//! related: context
CASE(worker_thread_has_no_context) {
  CUcontext context = nullptr;
  OK(cuInit(0));
  OK(cuCtxCreate(&context, nullptr, 0, 0));  // <- context
  std::thread([&] {
    if (fixed) OK(cuCtxSetCurrent(context));
    CUstream stream = nullptr;
    EXPECT(cuStreamCreate(&stream, 0), fixed ? 0 : 201);  // <- no-context
  }).join();
  OK(cuCtxDestroy(context));
}

//! error: fork-after-init
//! related: start
CASE(child_forked_after_cuda_started) {
  if (!fixed) OK(cudaFree(nullptr));  // <- start
  if (fork() == 0) {
    float* data = nullptr;
    EXPECT(cudaMalloc(&data, KiB), fixed ? 0 : 3);  // <- fork-after-init
    EXPECT(cudaFree(data), fixed ? 0 : 3);
    std::exit(0);
  }
  wait(nullptr);
}

// The child must not report the parent's buffer as its own leak.
//! totals: allocations=1 launches=1
CASE(forked_child_that_leaves_cuda_alone) {
  float* data = allocate(3 * MiB);
  if (fork() == 0) std::exit(0);
  wait(nullptr);
  step<<<1, 1>>>(data);
  OK(cudaFree(data));
}

//! error: capture-conflict
//! related: capture
CASE(allocation_during_another_threads_capture) {
  const cudaStream_t stream = make_stream();
  const auto mode = fixed ? cudaStreamCaptureModeThreadLocal : cudaStreamCaptureModeGlobal;
  OK(cudaStreamBeginCapture(stream, mode));  // <- capture
  void* data = nullptr;
  std::thread([&] {
    EXPECT(cudaMallocHost(&data, KiB), fixed ? 0 : 900);  // <- capture-conflict
  }).join();
  nothing<<<1, 1, 0, stream>>>();
  cudaGraph_t graph = nullptr;
  EXPECT(cudaStreamEndCapture(stream, &graph), fixed ? 0 : 901);
  if (fixed) OK(cudaFreeHost(data));
}

//! error: capture-conflict
//! related: capture
CASE(waiting_for_a_capturing_stream) {
  const cudaStream_t stream = make_stream();
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));  // <- capture
  nothing<<<1, 1, 0, stream>>>();
  if (!fixed) EXPECT(cudaStreamSynchronize(stream), 900);  // <- capture-conflict
  cudaGraph_t graph = nullptr;
  EXPECT(cudaStreamEndCapture(stream, &graph), fixed ? 0 : 901);
}

//! error: capture-conflict
//! related: capture
CASE(legacy_stream_during_a_capture) {
  const cudaStream_t stream = make_stream(fixed ? cudaStreamNonBlocking : cudaStreamDefault);
  nothing<<<1, 1>>>();
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));  // <- capture
  nothing<<<1, 1>>>();                                              // <- capture-conflict
  EXPECT(cudaGetLastError(), fixed ? 0 : 906);
  cudaGraph_t graph = nullptr;
  EXPECT(cudaStreamEndCapture(stream, &graph), fixed ? 0 : 901);
}

// Watching must add nothing to the graph, and must not break the capture from a thread that launches beside it.
static void capture_beside_other_work() {
  const cudaStream_t joined = make_stream(), unrelated = make_stream();
  cudaEvent_t event = nullptr;
  OK(cudaEventCreate(&event));
  const Recording recording([&](cudaStream_t stream) {
    nothing<<<1, 1, 0, stream>>>();
    OK(cudaEventRecord(event, stream));
    OK(cudaStreamWaitEvent(joined, event));
    nothing<<<1, 1, 0, joined>>>();
    std::thread([&] { nothing<<<1, 1, 0, unrelated>>>(); }).join();
    OK(cudaEventRecord(event, joined));
    OK(cudaStreamWaitEvent(stream, event));
  });
  size_t nodes = 0;
  OK(cudaGraphGetNodes(recording.graph, nullptr, &nodes));
  EXPECT(nodes, 2);
  OK(cudaDeviceSynchronize());
}

//! totals: launches=1
CASE(capture_is_left_alone) { capture_beside_other_work(); }

//! options: --blame sync
CASE(capture_is_left_alone_with_blame_sync) { capture_beside_other_work(); }

// Had watching added a synchronisation, the stream would be idle.
CASE(polling_and_probes_are_quiet) {
  int device = 0;
  OK(cuInit(0));
  EXPECT(cuCtxGetDevice(&device), 201);
  const cudaStream_t stream = make_stream();
  float* data = allocate(KiB);
  step<<<1, 1, 0, stream>>>(data);
  simulate_next_launch(0, 700);
  keep_busy<<<1, 1, 0, stream>>>(700);
  step<<<1, 1, 0, stream>>>(data);
  EXPECT(cudaStreamQuery(stream), cudaErrorNotReady);
  unsigned type = 0;
  EXPECT(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CUdeviceptr(&device)), 1);
  EXPECT(cudaGetErrorName(cudaErrorNotReady) != nullptr, true);
  free_all({data, nullptr});
}

//! totals: allocations=1
CASE(first_call_of_a_thread_is_retried_quietly) {
  OK(cudaFree(nullptr));
  std::thread([] {
    void* data = nullptr;
    OK(cudaMallocAsync(&data, KiB, nullptr));
    OK(cudaFreeAsync(data, nullptr));
  }).join();
}

//! warning: api-error
//! says: cudaSetDevice
CASE(device_that_does_not_exist) {
  OK(cudaFree(nullptr));
  EXPECT(cudaSetDevice(fixed ? 0 : 99), fixed ? 0 : 101);  // <- api-error
  EXPECT(cudaGetLastError(), fixed ? 0 : 101);
}

// That is how programs ask whether memory is pinned already.
CASE(registering_twice_is_a_probe) {
  std::vector<char> host(MiB);
  OK(cudaHostRegister(host.data(), MiB, 0));
  EXPECT(cudaHostRegister(host.data(), MiB, 0), 712);
  OK(cudaHostUnregister(host.data()));
}

//! warning: api-error
//! says: cudaFreeHost; callback|host function|not permitted|NotPermitted
CASE(cuda_call_inside_a_stream_callback) {
  void* data = nullptr;
  OK(cudaMallocHost(&data, KiB));
  const auto free_pinned = [](void* pinned) { EXPECT(cudaFreeHost(pinned), 800); };  // <- api-error
  if (!fixed) OK(cudaLaunchHostFunc(nullptr, free_pinned, data));
  OK(cudaDeviceSynchronize());
  OK(cudaFreeHost(data));
}

//! driven: yes
CASE(launches_new_kernels) {
  float* data = allocate(KiB);
  nothing<<<1, 1>>>();
  step_span<<<1, 1>>>({1, data});
  OK(cudaFree(data));
  hold<<<1, 1>>>(fixed ? nullptr : data, 0);
  OK(cudaDeviceSynchronize());
  if (!fixed) EXPECT(cudaFree(data), 1);
}

//! totals: launches=2
CASE(error_log_that_the_program_reads_stays_empty) {
  static int lines = 0;
  float* data = allocate(KiB);
  OK(cuLogsRegisterCallback([](void*, CUlogLevel, char*, size_t) { ++lines; }, nullptr, nullptr));
  nothing<<<1, 1>>>();
  step_span<<<1, 1>>>({1, data});
  OK(cudaFree(data));
  EXPECT(lines, 0);
}
