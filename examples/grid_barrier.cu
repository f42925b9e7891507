// A barrier for the whole grid, which works only while all the blocks fit on the device at once.
//   nvcc -g -lineinfo grid_barrier.cu -o grid_barrier && timeout 5 cudawatch run -- ./grid_barrier
#include <cuda_runtime.h>

// So that the example cannot keep a GPU for ever.
constexpr long long most_cycles = 20'000'000'000;

__global__ void meet(unsigned* arrived) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    const long long start = clock64();
    while (atomicAdd(arrived, 0) < gridDim.x && clock64() - start < most_cycles) continue;
  }
  __syncthreads();
}

int main() {
  unsigned* arrived = nullptr;
  cudaMalloc(&arrived, sizeof *arrived);
  for (const unsigned blocks : {16U, 32U, 1000U}) {
    cudaMemset(arrived, 0, sizeof *arrived);
    meet<<<blocks, 1024>>>(arrived);
    cudaDeviceSynchronize();
  }
  cudaFree(arrived);
}
