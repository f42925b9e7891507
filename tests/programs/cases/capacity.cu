// Devices that fill up, and why.
#include <climits>
#include <utility>

#include "tests/programs/cases/kernels.h"

//! options: --memory-limit 1000MiB
//! warning: capacity
//! says: 92(\.\d+)? ?%
CASE(nearly_full) {
  float* first = allocate(800 * MiB);
  float* second = allocate(fixed ? 80 * MiB : 120 * MiB);  // <- capacity
  free_all({first, second});
}

//! options: --memory-limit 1g --capacity-warn 50
//! warning: capacity
CASE(past_a_chosen_line) {
  float* data = allocate(fixed ? 400 * MiB : 600 * MiB);  // <- capacity
  OK(cudaFree(data));
}

//! simulator: CUDASIM_MEMORY_MIB=10000 CUDASIM_OTHER_MIB=8000
//! warning: capacity
//! says: 7.81 GiB +1 other process
CASE(nearly_full_with_another_process) {
  float* data = allocate(fixed ? 100 * MiB : 800 * MiB);  // <- capacity
  OK(cudaFree(data));
}

//! simulator: CUDASIM_MEMORY_MIB=10000 CUDASIM_OTHER_MIB=7168
//! error: out-of-memory
//! says: 4 GiB; 7 GiB; verdict: another process; overhead|context
CASE(out_of_memory_from_another_process) {
  float* data = nullptr;
  EXPECT(cudaMalloc(&data, fixed ? GiB : 4 * GiB), fixed ? 0 : 2);  // <- out-of-memory
  OK(cudaFree(data));
}

//! error: out-of-memory
//! says: 2 TiB; too large|larger than; free
//! count: 3
CASE(request_larger_than_the_device) {
  for (volatile int attempt = 0; attempt < 3; ++attempt) {
    float* data = nullptr;
    EXPECT(cudaMalloc(&data, fixed ? MiB : 2048 * GiB), fixed ? 0 : 2);  // <- out-of-memory
    OK(cudaFree(data));
  }
}

//! note: out-of-memory
CASE(retry_with_less_succeeds) {
  float* data = nullptr;
  volatile size_t bytes = fixed ? MiB : 1024 * GiB;
  for (cudaError_t status = cudaErrorMemoryAllocation; status != cudaSuccess; bytes = bytes / 1024) {
    status = cudaMalloc(&data, bytes);  // <- out-of-memory
  }
  OK(cudaFree(data));
}

//! options: --memory-limit 1GiB
//! changes: yes
//! note: out-of-memory
CASE(retry_after_emptying_a_cache_succeeds) {
  float* cache = allocate(fixed ? MiB : 700 * MiB);
  float* data = nullptr;
  if (cudaMalloc(&data, 600 * MiB) != cudaSuccess) {  // <- out-of-memory
    OK(cudaFree(std::exchange(cache, nullptr)));
    data = allocate(600 * MiB);
  }
  free_all({cache, data});
}

//! options: --memory-limit 64MiB
//! changes: yes
//! error: out-of-memory
CASE(host_buffer_of_the_same_size_is_no_retry) {
  const size_t bytes = fixed ? MiB : 100 * MiB;
  void *on_device = nullptr, *on_host = nullptr;
  EXPECT(cudaMalloc(&on_device, bytes), fixed ? 0 : 2);  // <- out-of-memory
  OK(cudaMallocHost(&on_host, bytes));
  OK(cudaFree(on_device));
  OK(cudaFreeHost(on_host));
}

//! alone: yes
//! error: out-of-memory
//! says: 8 GiB
//! allows: capacity growth
CASE(fills_the_whole_device) {
  std::vector<float*> held;
  for (int i = 0; i < (fixed ? 1 : 500); ++i) {
    float* data = nullptr;
    if (cudaMalloc(&data, 8 * GiB) != cudaSuccess) break;  // <- out-of-memory
    held.push_back(data);
  }
  free_all(held);
}

//! options: --memory-limit 1GiB
//! changes: yes
//! error: out-of-memory
//! says: 16 MiB; verdict: leak
//! allows: capacity growth
CASE(out_of_memory_from_a_leak) {
  std::vector<float*> forgotten;
  for (int i = 0; i < 100; ++i) {
    float* data = nullptr;
    if (cudaMalloc(&data, 16 * MiB) != cudaSuccess) break;  // <- out-of-memory
    step<<<1, 1>>>(data);
    fixed ? free_all({data}) : forgotten.push_back(data);
  }
  EXPECT(forgotten.size(), fixed ? 0 : 64);
  free_all(forgotten);
}

//! options: --memory-limit 512MiB
//! changes: yes
//! error: out-of-memory
//! says: 400 MiB; cuFFT; 80 MiB; 100 MiB; verdict: too large
CASE(out_of_memory_names_the_holders) {
  float* own = allocate(100 * MiB);
  std::vector<void*> plans(10);
  for (void*& plan : plans) plan = cufftPlan3d();
  float* data = nullptr;
  EXPECT(cudaMalloc(&data, fixed ? 200 * MiB : 400 * MiB), fixed ? 0 : 2);  // <- out-of-memory
  for (void* plan : plans) cufftDestroy(plan);
  free_all({own, data});
}

//! options: --memory-limit 600MiB
//! changes: yes
//! warning: fragmentation
//! says: 100 MiB; 300 MiB|400 MiB
//! error: out-of-memory
//! says: 300 MiB; verdict: fragmentation
CASE(survivors_pin_their_blocks) {
  std::vector<float*> cells(800);
  for (float*& cell : cells) cell = allocate(512 * KiB);  // <- fragmentation
  for (size_t i = 0; i < cells.size(); ++i) {
    if (fixed ? i >= 200 : i % 4 != 0) OK(cudaFree(std::exchange(cells[i], nullptr)));
  }
  float* data = nullptr;
  EXPECT(cudaMalloc(&data, 300 * MiB), fixed ? 0 : 2);  // <- out-of-memory
  OK(cudaFree(data));
  free_all(cells);
}

//! warning: fragmentation
//! says: round
CASE(sizes_just_over_a_block) {
  std::vector<float*> buffers(400);
  for (float*& data : buffers) data = allocate(fixed ? 2 * MiB : 2 * MiB + 1);  // <- fragmentation
  free_all(buffers);
}

//! options: --memory-limit 1GiB
//! changes: yes
//! error: out-of-memory
//! says: 768 MiB +fragmentation; verdict: fragmentation
//! allows: fragmentation
CASE(idle_pool_keeps_the_memory) {
  cudaMemPool_t pool = nullptr;
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  unsigned long long keep_all = ULLONG_MAX;
  OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
  float* data = nullptr;
  OK(cudaMallocAsync(&data, 768 * MiB, nullptr));
  OK(cudaFreeAsync(std::exchange(data, nullptr), nullptr));
  OK(cudaDeviceSynchronize());
  if (fixed) OK(cudaMemPoolTrimTo(pool, 0));
  EXPECT(cudaMalloc(&data, 512 * MiB), fixed ? 0 : 2);  // <- out-of-memory
  OK(cudaFree(data));
  OK(cudaMemPoolTrimTo(pool, 0));
}

CASE(small_waste_stays_quiet) {
  std::vector<float*> cells(32);
  for (float*& cell : cells) cell = allocate(MiB + 1);
  free_all(cells);
}

//! options: --memory-limit 1.5GiB
//! changes: yes
CASE(program_sees_the_smaller_card) {
  size_t free_bytes = 0, total = 0;
  float* data = allocate(511 * MiB);
  OK(cudaMemGetInfo(&free_bytes, &total));
  EXPECT(total, 1536 * MiB);
  EXPECT(free_bytes, 1024 * MiB);
  OK(cuDeviceTotalMem(&total, 0));
  EXPECT(total, 1536 * MiB);
  cudaDeviceProp properties{};
  OK(cudaGetDeviceProperties(&properties, 0));
  EXPECT(properties.totalGlobalMem, 1536 * MiB);
  OK(cudaFree(data));
  OK(cudaMemGetInfo(&free_bytes, &total));
  EXPECT(free_bytes, 1536 * MiB);
}

//! options: --memory-limit 256MiB
//! changes: yes
//! error: out-of-memory
CASE(limit_covers_pools) {
  float* data = nullptr;
  EXPECT(cudaMallocAsync(&data, fixed ? 64 * MiB : 512 * MiB, nullptr), fixed ? 0 : 2);  // <- out-of-memory
  OK(cudaFree(data));
}

//! options: --memory-limit 256MiB
//! changes: yes
//! error: out-of-memory
CASE(limit_covers_virtual_memory) {
  OK(cudaFree(nullptr));
  const CUmemAllocationProp properties = on_first_device();
  CUmemGenericAllocationHandle handle = 0;
  EXPECT(cuMemCreate(&handle, fixed ? 64 * MiB : 512 * MiB, &properties, 0), fixed ? 0 : 2);  // <- out-of-memory
  if (fixed) OK(cuMemRelease(handle));
}

//! error: size-overflow
//! says: -2094967296
CASE(size_overflowed_an_int) {
  volatile size_t wanted = 2'200'000'000;
  float* data = nullptr;
  EXPECT(cudaMalloc(&data, fixed ? wanted : static_cast<int>(wanted)), fixed ? 0 : 2);  // <- size-overflow
  OK(cudaFree(data));
}

//! error: size-overflow
//! says: -24; subtraction
CASE(size_wrapped_below_zero) {
  const size_t begin = fixed ? 4 : 16, end = 10;
  float* data = nullptr;
  EXPECT(cudaMalloc(&data, (end - begin) * sizeof(float)), fixed ? 0 : 2);  // <- size-overflow
  OK(cudaFree(data));
}

//! simulator: CUDASIM_MEMORY_MIB=10000 CUDASIM_OTHER_MIB=7168 CUDASIM_CONTAINER=1
//! error: out-of-memory
//! says: 7 GiB; verdict: another process; probably; nvidia-smi on the host
CASE(out_of_memory_from_a_process_outside_the_container) {
  float* data = nullptr;
  EXPECT(cudaMalloc(&data, fixed ? GiB : 4 * GiB), fixed ? 0 : 2);  // <- out-of-memory
  OK(cudaFree(data));
}

//! simulator: CUDASIM_MEMORY_MIB=10000 CUDASIM_OTHER_MIB=8000 CUDASIM_CONTAINER=1
//! warning: capacity
//! says: allocations are only 800 MiB
//! lacks: free buffers
CASE(nearly_full_from_outside_the_container) {
  float* data = allocate(fixed ? 100 * MiB : 800 * MiB);  // <- capacity
  OK(cudaFree(data));
}

//! simulator: CUDASIM_MEMORY_MIB=10000 CUDASIM_OTHER_MIB=7168 CUDASIM_MIG=1
//! error: out-of-memory
//! says: 7 GiB +1 other process
CASE(out_of_memory_in_a_mig_instance) {
  float* data = nullptr;
  EXPECT(cudaMalloc(&data, fixed ? GiB : 4 * GiB), fixed ? 0 : 2);  // <- out-of-memory
  OK(cudaFree(data));
}

// The other memory stands for the page cache. It takes 100 MiB that are available on this machine.
//! simulator: CUDASIM_MEMORY_MIB=1000 CUDASIM_OTHER_MIB=400 CUDASIM_INTEGRATED=1
CASE(page_cache_does_not_fill_an_integrated_gpu) { OK(cudaFree(allocate(64 * MiB))); }

//! options: --memory-limit 1GiB
//! changes: yes
//! error: out-of-memory
//! says: verdict: leak; cufftDestroy
CASE(third_large_plan_does_not_fit) {
  OK(cudaFree(nullptr));
  std::vector<CUdeviceptr> forgotten;
  for (volatile int call = 0; call < 3; ++call) {
    CUdeviceptr plan = 0;
    if (cufftMakePlanMany(&plan, 400 * MiB) != CUDA_SUCCESS) break;  // <- out-of-memory
    nothing<<<1, 1>>>();
    fixed ? void(OK(cuMemFree(plan))) : forgotten.push_back(plan);
  }
  for (const CUdeviceptr plan : forgotten) OK(cuMemFree(plan));
}
