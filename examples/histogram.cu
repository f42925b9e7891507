// Counts an image's pixels by brightness, and makes an illegal access. docs/tutorials/illegal-access.md mends it.
#include <cuda_runtime.h>

#include <cstdio>

constexpr unsigned pixels = 1 << 20, classes = 16, no_class = ~0U;

__global__ void paint(float* image) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  image[i] = i == 123456 ? -1 : (i % 256) / 256.0F;  // one pixel is dead
}

__global__ void classify(const float* image, unsigned* labels) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  labels[i] = image[i] < 0 ? no_class : static_cast<unsigned>(image[i] * classes);
}

__global__ void count(const unsigned* labels, unsigned* counts) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&counts[labels[i]], 1);
}

__global__ void accumulate(unsigned* counts) {
  for (unsigned i = 1; i < classes; ++i) counts[i] += counts[i - 1];
}

int main() {
  float* image = nullptr;
  unsigned *labels = nullptr, *counts = nullptr;
  cudaMalloc(&image, pixels * sizeof *image);
  cudaMalloc(&labels, pixels * sizeof *labels);
  cudaMalloc(&counts, classes * sizeof *counts);
  cudaMemset(counts, 0, classes * sizeof *counts);

  paint<<<pixels / 256, 256>>>(image);
  classify<<<pixels / 256, 256>>>(image, labels);
  count<<<pixels / 256, 256>>>(labels, counts);
  accumulate<<<1, 1>>>(counts);

  unsigned total = 0;
  const cudaError_t error = cudaMemcpy(&total, counts + classes - 1, sizeof total, cudaMemcpyDeviceToHost);
  if (error != cudaSuccess) {
    std::printf("cudaMemcpy: %s\n", cudaGetErrorString(error));
    return 1;
  }
  std::printf("%u pixels counted\n", total);
  cudaFree(counts);
  cudaFree(labels);
  cudaFree(image);
}
