// Kernels and helpers that many cases use.
#pragma once
#include <cuda.h>
#include <cuda_runtime.h>

#include <functional>
#include <vector>

#include "tests/programs/case.h"

struct Span {
  int length;
  float* data;
};

inline __device__ void wait_for(unsigned milliseconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (now - start < milliseconds * 1000000ULL);
}

__global__ void nothing();
// These touch the first element only.
__global__ void step(float* data);
__global__ void step_span(Span span);
__global__ void step_range(float* begin, float* end);
// Waits a while first, so that on a GPU too the fault comes after the launch has returned.
__global__ void write_at(float* data, long offset);
__global__ void keep_busy(unsigned milliseconds);
__global__ void hold(float* untouched, unsigned milliseconds);

// An offset that leaves any buffer for unmapped addresses.
constexpr long far_away = 1L << 38;

// Tells the simulator what the next kernel will do, and returns the offset that makes write_at do it on a GPU.
inline long offset_that(bool stays_inside) {
  if (!stays_inside) simulate_next_launch(700, 50);
  return stays_inside ? 0 : far_away;
}

// Inlined, so that each caller is a call site of its own.
__attribute__((always_inline)) inline float* allocate(size_t bytes) {
  float* data = nullptr;
  OK(cudaMalloc(&data, bytes));
  return data;
}

inline void free_all(const std::vector<float*>& buffers) {
  for (float* data : buffers) OK(cudaFree(data));
}

inline cudaStream_t make_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

// What `record` puts in a stream, as a graph that is ready to launch.
struct Recording {
  explicit Recording(const std::function<void(cudaStream_t)>& record) {
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    record(stream);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
  }
  ~Recording() {
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
    cudaStreamDestroy(stream);
  }

  cudaStream_t stream = make_stream();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
};

inline CUmemAllocationProp on_first_device() {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  return properties;
}

// From stand_in_library.cpp. A plan holds two buffers of 4 MiB.
extern "C" void* cufftPlan3d();
extern "C" void cufftDestroy(void* plan);
extern "C" CUresult cufftMakePlanMany(CUdeviceptr* work_area, size_t bytes);
