// Causes that an error code hides: a copy's arguments, a crash, a reset, and the device's stack and heap.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/programs/cases/kernels.h"

// ---- Copies ----

//! error: copy-arguments
//! says: cudaMemcpyHostToDevice; destination is plain host memory; cudaMemcpyDefault
CASE(copy_to_the_device_between_host_buffers) {
  OK(cudaFree(nullptr));
  std::vector<char> from(64), to(64);
  const cudaMemcpyKind kind = fixed ? cudaMemcpyDefault : cudaMemcpyHostToDevice;
  EXPECT(cudaMemcpy(to.data(), from.data(), 64, kind), fixed ? 0 : 1);  // <- copy-arguments
}

//! error: copy-arguments
//! says: source is device memory; swap; cudaMemcpyDeviceToHost
//! related: allocation
CASE(copy_with_its_sides_swapped) {
  float* data = allocate(KiB);  // <- allocation
  float host = 0;
  const cudaMemcpyKind kind = fixed ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice;
  EXPECT(cudaMemcpyAsync(&host, data, sizeof host, kind), fixed ? 0 : 1);  // <- copy-arguments
  OK(cudaFree(data));
}

//! options: --cupti off
//! error: copy-arguments
//! says: cuMemcpyDtoH; source is plain host memory
CASE(driver_copy_from_host_memory) {
  float* data = allocate(KiB);
  float host[2] = {};
  const auto from = reinterpret_cast<CUdeviceptr>(fixed ? data : host + 1);
  EXPECT(cuMemcpyDtoH(host, from, sizeof(float)), fixed ? 0 : 1);  // <- copy-arguments
  OK(cudaFree(data));
}

//! error: copy-arguments
//! says: source's pitch is 128 bytes; 512 bytes
CASE(driver_copy_with_a_pitch_in_elements) {
  float* data = allocate(4 * KiB);
  std::vector<float> host(KiB);
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_HOST;
  copy.srcHost = host.data();
  copy.srcPitch = fixed ? 512 : 128;
  copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.dstDevice = reinterpret_cast<CUdeviceptr>(data);
  copy.dstPitch = copy.WidthInBytes = 512;
  copy.Height = 4;
  EXPECT(cuMemcpy2D(&copy), fixed ? 0 : 1);  // <- copy-arguments
  OK(cudaFree(data));
}

// Pinned memory is on both sides, so the direction that is stated does not matter.
CASE(copy_that_the_runtime_accepts) {
  float* data = allocate(KiB);
  float* pinned = nullptr;
  OK(cudaMallocHost(&pinned, KiB));
  OK(cudaMemcpy(data, pinned, KiB, cudaMemcpyDeviceToDevice));
  OK(cudaFreeHost(pinned));
  OK(cudaFree(data));
}

//! warning: api-error
//! says: cudaMemcpy failed
CASE(copy_to_null_is_not_about_its_direction) {
  float* data = allocate(KiB);
  float host = 0;
  EXPECT(cudaMemcpy(fixed ? data : nullptr, &host, 4, cudaMemcpyHostToDevice), fixed ? 0 : 1);  // <- api-error
  OK(cudaFree(data));
}

// ---- The driver's own sentence ----

//! warning: api-error
//! says: the driver says: buffer cannot be NULL
//! lacks: Returning
CASE(refusal_that_the_driver_explains) {
  OK(cudaFree(nullptr));
  std::vector<char> log(32 * KiB);
  size_t bytes = log.size();
  EXPECT(cuLogsDumpToMemory(nullptr, fixed ? log.data() : nullptr, &bytes, 0), fixed ? 0 : 1);  // <- api-error
}

// ---- Resets ----

// The free that fails afterwards has the same cause.
//! error: use-after-free
//! says: that cudaDeviceReset had freed; other libraries
//! related: reset
CASE(buffer_used_after_a_reset) {
  float* data = allocate(64 * MiB);
  float host = 0;
  if (!fixed) OK(cudaDeviceReset());  // <- reset
  OK(cudaFree(nullptr));
  EXPECT(cudaMemcpy(&host, data, sizeof host, cudaMemcpyDeviceToHost), fixed ? 0 : 1);  // <- use-after-free
  EXPECT(cudaFree(data), fixed ? 0 : 1);
}

//! options: --cupti off
//! error: use-after-free
//! says: cudaDeviceReset
//! related: reset
CASE(buffer_used_after_a_reset_without_cupti) {
  float* data = allocate(64 * MiB);
  if (!fixed) OK(cudaDeviceReset());  // <- reset
  OK(cudaFree(nullptr));
  EXPECT(cudaMemset(data, 0, 4), fixed ? 0 : 1);  // <- use-after-free
  if (fixed) OK(cudaFree(data));
}

// ---- Crashes ----

static void leave_no_core_file() {
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
}

static CUresult launch_write_at(float* data, void* second_entry) {
  CUfunction kernel = nullptr;
  OK(cudaGetFuncBySymbol(&kernel, reinterpret_cast<void*>(write_at)));
  void* list[] = {&data, second_entry};
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, list, nullptr);
}

static void* const past_the_list = reinterpret_cast<void*>(0x31);

//! driven:
CASE(crash_with_a_short_argument_list) {
  leave_no_core_file();
  float* data = allocate(KiB);
  long offset = 0;
  OK(launch_write_at(data, fixed ? &offset : past_the_list));  // <- short list
  OK(cudaFree(data));
}

// Only a kernel's first list is checked, so here cudawatch's own reading is what faults.
//! driven:
CASE(crash_at_a_later_launch) {
  leave_no_core_file();
  float* data = allocate(KiB);
  long offset = 0;
  OK(launch_write_at(data, &offset));
  OK(cudaDeviceSynchronize());
  usleep(300'000);
  OK(launch_write_at(data, past_the_list));  // <- later launch
}

//! driven:
CASE(crash_beside_a_thread_that_waits) {
  leave_no_core_file();
  float* data = allocate(KiB);
  simulate_next_launch(0, 3000);
  keep_busy<<<1, 1>>>(3000);
  std::thread([] {
    usleep(600'000);
    std::raise(SIGSEGV);
  }).detach();
  float host = 0;
  if (case_argument == std::string("copy")) cudaMemcpy(&host, data, sizeof host, cudaMemcpyDeviceToHost);
  cudaDeviceSynchronize();
}

//! driven:
CASE(wrong_result_with_no_cuda_error) {
  nothing<<<1, 1>>>();
  OK(cudaDeviceSynchronize());
  std::exit(3);
}

// ---- For --rerun ----

static void fault_between_busy_streams(bool stays_inside) {
  float* data = allocate(KiB);
  const cudaStream_t first = make_stream(), second = make_stream();
  // Loading a kernel can wait for the device, so both are loaded before they have to overlap.
  write_at<<<1, 1>>>(data, 0);
  keep_busy<<<1, 1>>>(0);
  OK(cudaDeviceSynchronize());
  simulate_next_launch(0, 400);
  keep_busy<<<1, 1, 0, first>>>(400);
  write_at<<<1, 1, 0, second>>>(data, offset_that(stays_inside));  // <- between busy streams
  cudaDeviceSynchronize();
  cudaFree(data);
}

//! driven:
CASE(fault_to_settle) { fault_between_busy_streams(fixed); }

static __device__ __noinline__ int descend(int depth) {
  volatile int partial[48];
  for (int i = 0; i < 48; ++i) partial[i] = depth + i;
  const int below = depth == 0 ? 0 : descend(depth - 1);
  return below + partial[below % 48];
}

__global__ void walk_tree(float* out, int depth) { *out = descend(depth); }

//! driven:
CASE(recursion_past_the_stack) {
  float* out = allocate(KiB);
  if (fixed) OK(cudaDeviceSetLimit(cudaLimitStackSize, 16 * KiB));
  simulate_next_launch(fixed ? 0 : 700, 0);
  walk_tree<<<1, 1>>>(out, 40);  // <- past the stack
  cudaDeviceSynchronize();
  cudaFree(out);
}

__global__ void build_table(float* out, size_t count) {
  auto* table = static_cast<volatile float*>(malloc(count * sizeof(float)));
  table[0] = 1;
  *out = table[0];
  free(const_cast<float*>(table));
}

//! driven:
CASE(malloc_past_the_heap) {
  float* out = allocate(KiB);
  if (fixed) OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 128 * MiB));
  simulate_next_launch(fixed ? 0 : 700, 0);
  build_table<<<1, 1>>>(out, 8 * MiB);  // <- past the heap
  cudaDeviceSynchronize();
  cudaFree(out);
}
