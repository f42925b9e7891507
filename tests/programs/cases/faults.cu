// Kernels that fault, and the innocent calls that report it.
#include <cassert>
#include <thread>

#include "tests/programs/cases/kernels.h"

__global__ void look_up(int index, int size) { assert(index < size); }
__global__ void store_word(int* word) { *static_cast<volatile int*>(word) = 1; }
__global__ void mark_row(float* image, int row, int width) { image[row * width] = 1; }

static __attribute__((always_inline)) inline void fault_among_others(bool fixed) {
  float* data = allocate(KiB);
  for (int i = 0; i < 20; ++i) step<<<1, 32>>>(data);
  write_at<<<3, 96>>>(data, offset_that(fixed));
  for (int i = 0; i < 20; ++i) step<<<1, 32>>>(data);
  float result = 0;
  EXPECT(cudaMemcpy(&result, data, sizeof result, cudaMemcpyDeviceToHost), fixed ? 0 : 700);
  EXPECT(cudaDeviceSynchronize(), fixed ? 0 : 700);
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! error: kernel-fault
//! kernel: write_at
//! says: cudaMemcpy; 96; 274877906944|0x4000000000; restart
//! totals: allocations=1 launches=41
CASE(fault_reported_by_a_copy) {
  fault_among_others(fixed);  // <- kernel-fault
}

//! options: --blame sync
//! error: kernel-fault
//! kernel: write_at
CASE(fault_with_blame_sync) {
  fault_among_others(fixed);  // <- kernel-fault
}

//! options: --blame off
//! error: kernel-fault
//! certain: no
//! says: --blame
CASE(fault_with_blame_off) { fault_among_others(fixed); }

//! error: kernel-fault
//! kernel: look_up
//! says: assert; 12345; cudaFree
CASE(assert_reported_by_a_free) {
  float* data = allocate(KiB);
  if (!fixed) simulate_next_launch(710, 0);
  look_up<<<1, 1>>>(fixed ? 99 : 12345, 100);  // <- kernel-fault
  EXPECT(cudaFree(data), fixed ? 0 : 710);
}

//! error: kernel-fault
//! kernel: store_word
//! says: argument 1 is misaligned
CASE(fault_on_a_misaligned_argument) {
  char* bytes = reinterpret_cast<char*>(allocate(KiB));
  if (!fixed) simulate_next_launch(716, 0);
  store_word<<<1, 1>>>(reinterpret_cast<int*>(bytes + (fixed ? 4 : 1)));  // <- kernel-fault
  EXPECT(cudaFree(bytes), fixed ? 0 : 716);
}

//! error: kernel-fault
//! kernel: step
//! says: null
CASE(fault_on_a_null_argument) {
  float* data = allocate(KiB);
  if (!fixed) simulate_next_launch(700, 0);
  step<<<1, 1>>>(fixed ? data : nullptr);  // <- kernel-fault
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

// Some systems let a kernel reach any host memory, so the offset makes sure of the fault.
//! error: kernel-fault
//! kernel: write_at
//! says: host memory
CASE(fault_on_a_host_argument) {
  std::vector<float> host(256);
  float* data = allocate(KiB);
  write_at<<<1, 1>>>(fixed ? data : host.data(), offset_that(fixed));  // <- kernel-fault
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! error: kernel-fault
//! kernel: step
//! says: freed
//! allows: use-after-free
CASE(fault_on_a_freed_argument) {
  float* data = allocate(64 * MiB);
  step<<<1, 1>>>(data);
  if (!fixed) OK(cudaFree(data));
  if (!fixed) simulate_next_launch(700, 0);
  step<<<1, 1>>>(data);  // <- kernel-fault
  EXPECT(cudaDeviceSynchronize(), fixed ? 0 : 700);
  if (fixed) OK(cudaFree(data));
}

//! error: kernel-fault
//! kernel: step
//! says: null; failed
//! related: allocation
//! allows: out-of-memory
CASE(fault_after_a_failed_allocation) {
  float* data = nullptr;
  EXPECT(cudaMalloc(&data, fixed ? KiB : 4096 * GiB), fixed ? 0 : 2);  // <- allocation
  if (!fixed) simulate_next_launch(700, 0);
  step<<<1, 1>>>(data);  // <- kernel-fault
  EXPECT(cudaDeviceSynchronize(), fixed ? 0 : 700);
  cudaFree(data);
}

//! error: kernel-fault
//! kernel: mark_row
//! says: 32-bit
CASE(fault_from_a_wrapped_index) {
  const int width = 65536, rows = 32768 + 1;
  float* image = allocate(sizeof(float) * width * rows);
  if (!fixed) simulate_next_launch(700, 0);
  mark_row<<<1, 1>>>(image, fixed ? rows - 2 : rows - 1, width);  // <- kernel-fault
  EXPECT(cudaFree(image), fixed ? 0 : 700);
}

//! error: kernel-fault
//! lacks: 32-bit
CASE(fault_in_a_small_buffer_is_no_wrapped_index) {
  float* data = allocate(GiB);
  write_at<<<1, 1>>>(data, offset_that(fixed));  // <- kernel-fault
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

static __attribute__((always_inline)) inline void fault_beside_a_second_stream(bool fixed, bool second_is_idle) {
  float* data = allocate(KiB);
  const cudaStream_t first = make_stream(), second = make_stream();
  // Loading a kernel can wait for the device, so both are loaded before they have to overlap.
  write_at<<<1, 1, 0, first>>>(data, 0);
  keep_busy<<<1, 1, 0, second>>>(0);
  OK(cudaDeviceSynchronize());
  const unsigned milliseconds = fixed || second_is_idle ? 1 : 1500;
  simulate_next_launch(0, milliseconds);
  keep_busy<<<1, 1, 0, second>>>(milliseconds);
  if (second_is_idle) OK(cudaStreamSynchronize(second));
  write_at<<<1, 1, 0, first>>>(data, offset_that(fixed));
  EXPECT(cudaStreamSynchronize(first), fixed ? 0 : 700);
  cudaFree(data);
}

//! error: kernel-fault
//! certain: no
//! says: write_at; keep_busy; --blame
CASE(fault_beside_a_busy_stream) { fault_beside_a_second_stream(fixed, false); }

//! options: --blame sync
//! error: kernel-fault
//! kernel: write_at
CASE(fault_beside_a_busy_stream_with_blame_sync) {
  fault_beside_a_second_stream(fixed, false);  // <- kernel-fault
}

//! error: kernel-fault
//! kernel: write_at
//! lacks: keep_busy
CASE(fault_beside_an_idle_stream) {
  fault_beside_a_second_stream(fixed, true);  // <- kernel-fault
}

//! error: kernel-fault
//! kernel: write_at
CASE(fault_on_a_thread_that_has_ended) {
  float* data = allocate(KiB);
  std::thread([&] {
    write_at<<<1, 1, 0, cudaStreamPerThread>>>(data, offset_that(fixed));  // <- kernel-fault
  }).join();
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! error: kernel-fault
//! kernel: write_at
CASE(fault_on_a_destroyed_stream) {
  float* data = allocate(KiB);
  const cudaStream_t stream = make_stream();
  write_at<<<1, 1, 0, stream>>>(data, offset_that(fixed));  // <- kernel-fault
  cudaStreamDestroy(stream);
  EXPECT(cudaDeviceSynchronize(), fixed ? 0 : 700);
  cudaFree(data);
}

//! error: kernel-fault
//! kernel: write_at
CASE(fault_after_many_launches_and_before_a_reset) {
  float* data = allocate(KiB);
  for (int i = 0; i < 20000; ++i) step<<<1, 1>>>(data);
  write_at<<<1, 1>>>(data, offset_that(fixed));  // <- kernel-fault
  for (int i = 0; i < 300; ++i) step<<<1, 1>>>(data);
  EXPECT(cudaFree(data), fixed ? 0 : 700);
  OK(cudaDeviceReset());
}

//! error: kernel-fault
//! kernel: write_at
CASE(fault_after_a_graph_has_finished) {
  float* data = allocate(KiB);
  const Recording recording([&](cudaStream_t stream) { step<<<1, 1, 0, stream>>>(data); });
  OK(cudaGraphLaunch(recording.executable, recording.stream));
  write_at<<<1, 1, 0, recording.stream>>>(data, offset_that(fixed));  // <- kernel-fault
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! options: --cupti off
//! error: kernel-fault
//! kernel: write_at
//! says: without ever seeing
CASE(fault_that_the_program_never_sees) {
  float* data = allocate(KiB);
  write_at<<<1, 1>>>(data, offset_that(fixed));  // <- kernel-fault
  std::this_thread::sleep_for(std::chrono::milliseconds(1500));
  if (fixed) OK(cudaFree(data));
}

//! options: --blame off
//! error: kernel-fault
//! kernel: step
//! says: null; 3 launches
CASE(fault_in_the_last_launch_of_a_loop) {
  float* data = allocate(KiB);
  float* const rows[] = {data, data + 1, fixed ? data + 2 : nullptr};
  for (volatile int i = 0; i < 3; ++i) {
    if (rows[i] == nullptr) simulate_next_launch(700, 0);
    step<<<1, 1>>>(rows[i]);  // <- kernel-fault
  }
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! error: kernel-fault
//! kernel: write_at
CASE(fault_clears_a_stream_that_waited_for_it_and_then_for_another) {
  float* data = allocate(KiB);
  const cudaStream_t guilty = make_stream(), idle = make_stream(), between = make_stream(), last = make_stream();
  const auto order = [](cudaStream_t earlier, cudaStream_t later) {
    cudaEvent_t event = nullptr;
    cudaEventCreate(&event);
    cudaEventRecord(event, earlier);
    cudaStreamWaitEvent(later, event);
  };
  step<<<1, 1, 0, idle>>>(data);
  OK(cudaDeviceSynchronize());
  write_at<<<1, 1, 0, guilty>>>(data, offset_that(fixed));  // <- kernel-fault
  order(guilty, between);
  order(between, last);
  order(idle, last);
  step<<<1, 1, 0, last>>>(data);
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! error: kernel-fault
//! kernel: write_at
//! totals: launches=3
CASE(fault_on_a_green_contexts_stream_with_no_context_current) {
  float* data = allocate(KiB);
  cudaKernel_t kernel = nullptr;
  OK(cudaGetKernel(&kernel, write_at));
  const auto function = reinterpret_cast<CUfunction>(kernel);
  CUdevResource whole{};
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUstream stream = nullptr;
  OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
  OK(cuDevResourceGenerateDesc(&description, &whole, 1));
  OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  OK(cuCtxSetCurrent(nullptr));
  OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  long offset = 0;
  void* arguments[] = {&data, &offset};
  OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
  offset = offset_that(fixed);
  OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));  // <- kernel-fault
  offset = 0;
  cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
  EXPECT(cuStreamSynchronize(stream), fixed ? 0 : 700);
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! simulator:
//! error: kernel-fault
//! certain: no
//! says: ECC; hardware; hold was running
//! lacks: argument 1 is null
CASE(ecc_error_is_the_hardwares) {
  simulate_next_launch(fixed ? 0 : 214, 0);
  hold<<<1, 1>>>(nullptr, 0);  // <- kernel-fault
  EXPECT(cudaDeviceSynchronize(), fixed ? 0 : 214);
}

//! simulator: CUDASIM_MPS=1
//! error: kernel-fault
//! kernel: write_at
//! certain: no
//! says: unless another MPS client did; without MPS
CASE(fault_under_mps_may_be_another_clients) {
  float* data = allocate(KiB);
  write_at<<<1, 1>>>(data, offset_that(fixed));  // <- kernel-fault
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}
