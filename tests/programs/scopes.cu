// Findings inside NVTX ranges and cudawatch.h's scopes and expectations. test_scopes.py runs these.
#include <nvtx3/nvToolsExt.h>

#include <stdexcept>
#include <string>
#include <thread>

#include "include/cudawatch.h"
#include "tests/programs/case.h"

__global__ void store(float* p, long index) { p[index] = 1; }

namespace {

struct Range {
  explicit Range(const std::string& name) { nvtxRangePushA(name.c_str()); }
  ~Range() { nvtxRangePop(); }
};

float* new_buffer(size_t bytes = KiB) {
  float* buffer = nullptr;
  OK(cudaMalloc(&buffer, bytes));
  return buffer;
}

void launch(float* buffer, bool faults, cudaStream_t stream = nullptr) {
  if (faults) simulate_next_launch(700, 20);
  store<<<1, 1, 0, stream>>>(buffer, faults ? 1L << 40 : 0);
}

void launch_bad_grid() {
  store<<<dim3(1, 70000), 1>>>(nullptr, 0);
  cudaGetLastError();
}

void push_registered(nvtxDomainHandle_t domain, const char* name) {
  nvtxEventAttributes_t event{};
  event.version = NVTX_VERSION;
  event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, name);
  nvtxDomainRangePushEx(domain, &event);
}

}  // namespace

CASE(faults_in_one_frame) {
  const Range before_cuda_starts("video");
  float* buffer = new_buffer();
  for (int frame = 0; frame < 5; ++frame) {
    const Range range("frame " + std::to_string(frame));
    launch(buffer, frame == 2);
  }
  const Range range("waiting");
  cudaDeviceSynchronize();
}

CASE(faults_in_a_replay) {
  float* buffer = new_buffer();
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamCreate(&stream));
  {
    const Range range("capture");
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch(buffer, true, stream);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
  }
  {
    const Range range("replay");
    cudaGraphLaunch(executable, stream);
  }
  cudaDeviceSynchronize();
}

CASE(hangs_in_a_range) {
  float* buffer = new_buffer();
  {
    const Range range("slow");
    simulate_next_launch(0, 1500);
    launch(buffer, false);
  }
  OK(cudaFree(buffer));
}

CASE(crashes_in_a_launch) {
  OK(cudaFree(nullptr));
  const Range range("bad arguments");
  void* arguments[] = {reinterpret_cast<void*>(8), reinterpret_cast<void*>(8)};
  cudaLaunchKernel(reinterpret_cast<const void*>(store), 1, 1, arguments);
}

CASE(uses_each_kind_of_range) {
  const nvtxDomainHandle_t domain = nvtxDomainCreateA("domain");
  nvtxRangePop();
  nvtxRangePushW(L"gr\u00f6\u00dfe");
  nvtxRangePushA("closed out of turn");
  push_registered(domain, "registered");
  nvtxRangePop();
  nvtxRangePushA(nullptr);
  const cudawatch::Scope scope("header");
  std::thread([] { nvtxRangePushA("another thread's"); }).join();
  launch_bad_grid();
}

CASE(nests_deeply) {
  const Range outer("outer");
  for (int depth = 0; depth < 100; ++depth) nvtxRangePushA(std::string(1000, 'x').c_str());
  EXPECT(cudaFree(&fixed), cudaErrorInvalidValue);
  cudaGetLastError();
  for (int depth = 0; depth < 100; ++depth) nvtxRangePop();
  launch_bad_grid();
}

CASE(names_a_range) {
  const Range range(case_argument);
  launch_bad_grid();
}

// Only the second buffer of three leaks, and then the argument's number of other scopes pass.
CASE(leaks_in_one_scope) {
  for (int part = 0; part < 3; ++part) {
    const Range range("part " + std::to_string(part));
    float* buffer = new_buffer(4 * MiB);
    if (part != 1) OK(cudaFree(buffer));
  }
  float* buffer = new_buffer();
  for (long step = 0; step < case_number(); ++step) {
    const Range range("step " + std::to_string(step));
    launch(buffer, false);
  }
  OK(cudaFree(buffer));
  const Range range("last");
  launch_bad_grid();
}

CASE(reads_the_error_later) {
  {
    const Range range("launch");
    store<<<dim3(1, 70000), 1>>>(nullptr, 0);
  }
  const Range range("check");
  cudaGetLastError();
}

// With an argument, the same line then fails unexpectedly.
CASE(expects) {
  const bool is_watched = cudawatch_is_watching();
  for (int turn = 0; turn < (*case_argument != 0 ? 2 : 1); ++turn) {
    cudawatch_expectation expectation{};
    if (turn == 0) expectation = cudawatch_begin_expect("launch-grid");
    launch_bad_grid();
    if (turn == 0) EXPECT(cudawatch_end_expect(expectation), 1);
    EXPECT(cudawatch_count_findings(nullptr), is_watched ? turn : 0);
    EXPECT(cudawatch_count_findings("launch-grid"), is_watched ? turn : 0);
    EXPECT(cudawatch_count_findings("launch-block"), 0);
  }
  EXPECT(cudawatch::provokes("launch-grid", [] {}), !is_watched);
  try {
    EXPECT(cudawatch::provokes("launch-block", [] { throw std::runtime_error("ends the expectation"); }), -1);
  } catch (const std::runtime_error&) {
    std::puts("caught");
  }
}

CASE(expects_a_fault) {
  float* buffer = new_buffer();
  if (*case_argument != 0) launch(buffer, true);
  EXPECT(cudawatch::provokes("kernel-fault", [&] { launch(buffer, true); }), *case_argument == 0);
}

CASE(expects_a_bad_rule) {
  EXPECT(cudawatch::provokes(case_argument, [] { OK(cudaFree(nullptr)); }), 0);
  EXPECT(cudawatch_count_findings(case_argument), -1);
}

CASE(never_ends_expecting) {
  cudawatch_begin_expect("launch-grid");
  launch_bad_grid();
}
