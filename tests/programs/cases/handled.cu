// Failures that a program provokes and handles, and those that only look handled.
#include <thread>

#include "tests/programs/cases/kernels.h"

//! note: out-of-memory
//! says: recovered
//! count: 2
CASE(search_for_the_largest_batch) {
  float* data = nullptr;
  volatile size_t bytes = fixed ? MiB : size_t{1} << 55;
  while (cudaMalloc(&data, bytes) != cudaSuccess) bytes = bytes >> 14;  // <- out-of-memory
  OK(cudaFree(data));
}

//! error: out-of-memory
//! says: recovered from 1 of these 3
CASE(one_threads_recovery_does_not_excuse_anothers) {
  const auto try_twice = [](size_t bytes) {
    float* data = nullptr;
    for (volatile int attempt = 0; attempt < 2 && data == nullptr; ++attempt, bytes >>= 16) {
      cudaMalloc(&data, bytes);  // <- out-of-memory
    }
    OK(cudaFree(data));
  };
  for (const size_t bytes : {fixed ? MiB : MiB << 35, 1024 * GiB}) std::thread(try_twice, bytes).join();
}

//! error: out-of-memory
CASE(failure_after_a_recovery_on_the_same_line) {
  for (const size_t bytes : {1024 * GiB, MiB, fixed ? MiB : 1024 * GiB}) {
    float* data = nullptr;
    EXPECT(cudaMalloc(&data, bytes), bytes == MiB ? 0 : 2);  // <- out-of-memory
    OK(cudaFree(data));
  }
}

// The stand-in for cuFFT is built under PyTorch's name too.
static auto allocator_of_pytorch() {
  OK(cudaFree(nullptr));
  return reinterpret_cast<decltype(&cufftMakePlanMany)>(dlsym(dlopen("libc10_cuda.so", RTLD_NOW), "cufftMakePlanMany"));
}

//! note: out-of-memory
//! says: PyTorch raises an exception
CASE(framework_raises_and_the_program_catches) {
  CUdeviceptr data = 0;
  EXPECT(allocator_of_pytorch()(&data, fixed ? MiB : 1024 * GiB), fixed ? 0 : 2);  // <- out-of-memory
  OK(cuMemFree(data));
}

//! status: 3
//! error: out-of-memory
CASE(framework_raises_and_the_program_dies) {
  CUdeviceptr data = 0;
  if (allocator_of_pytorch()(&data, fixed ? MiB : 1024 * GiB) != CUDA_SUCCESS) std::exit(3);  // <- out-of-memory
  OK(cuMemFree(data));
}

//! note: launch-block
//! says: recovered
//! count: 2
CASE(autotuner_reads_each_error) {
  float* data = allocate(KiB);
  for (volatile int threads = fixed ? 1024 : 4096; threads >= 512; threads = threads / 2) {
    step<<<1, threads>>>(data);  // <- launch-block
    EXPECT(cudaGetLastError() == cudaSuccess, threads <= 1024);
  }
  OK(cudaFree(data));
}

//! error: launch-block
//! says: never read
CASE(loop_that_reads_no_error_is_no_autotuner) {
  float* data = allocate(KiB);
  for (volatile int threads = fixed ? 1024 : 2048; threads >= 512; threads = threads / 2) {
    step<<<1, threads>>>(data);  // <- launch-block
  }
  OK(cudaFree(data));
}

//! error: launch-grid
CASE(next_item_of_a_loop_is_no_second_try) {
  float* data = allocate(KiB);
  cudaKernel_t kernel = nullptr;
  OK(cudaGetKernel(&kernel, step));
  const auto function = reinterpret_cast<CUfunction>(kernel);
  for (volatile unsigned item = fixed; item < 3; ++item) {
    float* own = data + item;
    void* arguments[] = {&own};
    cuLaunchKernel(function, item, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);  // <- launch-grid
  }
  OK(cudaFree(data));
}
