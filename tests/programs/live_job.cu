// A job for `cudawatch top` to look at. It takes steps until its standard input ends, and then exits.
// The letter "s" there makes it launch a kernel that stays stuck, and wait for that.
#include <cuda_runtime.h>
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <vector>

#include "tests/programs/case.h"

constexpr unsigned longest_ms = 180'000;

__global__ void forward(float* weights) { *weights += 1; }

__global__ void wait_for_peer(unsigned milliseconds) {
  for (unsigned i = 0; i < milliseconds; ++i) __nanosleep(1'000'000);
}

int main() {
  float* weights = nullptr;
  OK(cudaMalloc(&weights, 2 * GiB));  // <- weights
  std::vector<void*> kept;
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(longest_ms);
  while (std::chrono::steady_clock::now() < end) {
    OK(cudaMalloc(&kept.emplace_back(), 2 * MiB));  // <- kept
    for (int i = 0; i < 10; ++i) forward<<<1, 32>>>(weights);
    OK(cudaDeviceSynchronize());
    if (kept.size() == 1) std::puts("ready");
    std::fflush(stdout);

    pollfd input{STDIN_FILENO, POLLIN, 0};
    char order = 0;
    if (poll(&input, 1, 20) == 1 && read(STDIN_FILENO, &order, 1) != 1) break;
    if (order != 's') continue;
    simulate_next_launch(0, longest_ms);
    wait_for_peer<<<1, 32>>>(longest_ms);  // <- stuck
    OK(cudaDeviceSynchronize());           // <- waits
  }
  for (void* buffer : kept) OK(cudaFree(buffer));
  OK(cudaFree(weights));
}
