// Scales a vector so that its sum is 1, and hangs on a long one. docs/tutorials/hang.md mends it.
#include <cuda_runtime.h>

#include <cstdio>
#include <vector>

// The barrier gives up after some seconds, so that the example cannot keep a GPU for ever.
constexpr long long most_cycles = 10'000'000'000;

struct Totals {
  float sum;
  unsigned blocks_arrived;
};

__device__ void wait_for_all_blocks(unsigned* arrived) {
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    const long long start = clock64();
    while (atomicAdd(arrived, 0) < gridDim.x && clock64() - start < most_cycles) continue;
    __threadfence();
  }
  __syncthreads();
}

__global__ void normalise(float* values, int count, Totals* totals) {
  const int first = blockIdx.x * blockDim.x + threadIdx.x, stride = gridDim.x * blockDim.x;
  for (int i = first; i < count; i += stride) atomicAdd(&totals->sum, values[i]);
  wait_for_all_blocks(&totals->blocks_arrived);
  for (int i = first; i < count; i += stride) values[i] /= totals->sum;
}

int main() {
  for (int count : {1000, 10'000, 1'000'000}) {
    std::vector<float> ones(count, 1);
    float* values = nullptr;
    Totals* totals = nullptr;
    cudaMalloc(&values, count * sizeof *values);
    cudaMalloc(&totals, sizeof *totals);
    cudaMemcpy(values, ones.data(), count * sizeof *values, cudaMemcpyHostToDevice);
    cudaMemset(totals, 0, sizeof *totals);

    normalise<<<(count + 1023) / 1024, 1024>>>(values, count, totals);

    float share = 0;
    cudaMemcpy(&share, values, sizeof share, cudaMemcpyDeviceToHost);
    std::printf("%d values: each is %g\n", count, share);
    std::fflush(stdout);
    cudaFree(totals);
    cudaFree(values);
  }
}
