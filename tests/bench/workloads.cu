// The C++ workloads of bench.py; see workers.py for the protocol. With an argument, it only starts up.
#include <cuda_runtime.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

__global__ void ping() {}
__global__ void pong() {}
__global__ void add_one(float* values) { values[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

// About 3 µs with its launch, at 2 GHz.
template <int kind>
__global__ void spin() {
  for (const long long start = clock64(); clock64() - start < 5000;) continue;
}

__global__ void diffuse(float* to, const float* from, unsigned side) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, i = y * side + x;
  if (x == 0 || y == 0 || x + 1 == side || y + 1 == side) return;
  to[i] = (from[i - 1] + from[i + 1] + from[i - side] + from[i + side]) / 4;
}

namespace {

constexpr size_t large_bytes = size_t{1} << 30;

void require(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(result));
  std::exit(1);
}

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void finish() {
  require(cudaGetLastError());
  require(cudaDeviceSynchronize());
}

// Seconds for repeat(count), after a tenth as much to warm up.
template <typename Repeat>
double time_batch(long count, Repeat repeat) {
  repeat(count / 10 + 1);
  finish();
  const double start = now();
  repeat(count);
  finish();
  return now() - start;
}

template <typename Step>
double time_steps(long count, Step step) {
  return time_batch(count, [&](long steps) {
    for (long i = 0; i < steps; ++i) step(i);
  });
}

struct Buffer {
  explicit Buffer(size_t bytes) {
    require(cudaMalloc(&data, bytes));
    require(cudaMemset(data, 0x3c, bytes));  // a small, finite float
    finish();
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { require(cudaFree(data)); }
  float* data = nullptr;
};

struct Stream {
  Stream() { require(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking)); }
  Stream(const Stream&) = delete;
  ~Stream() { require(cudaStreamDestroy(handle)); }
  cudaStream_t handle = nullptr;
};

void launch_empty(long count, cudaStream_t stream) {
  for (long i = 0; i < count; ++i) {
    if (i % 2 == 0) {
      ping<<<1, 1, 0, stream>>>();
    } else {
      pong<<<1, 1, 0, stream>>>();
    }
  }
}

double empty(long count) {
  return time_batch(count, [](long launches) { launch_empty(launches, nullptr); });
}

double eight_threads(long count) {
  const Stream streams[8];
  return time_batch(count, [&](long launches) {
    std::vector<std::thread> threads;
    for (const Stream& stream : streams) {
      threads.emplace_back([&] {
        launch_empty(launches, stream.handle);
        require(cudaGetLastError());
      });
    }
    for (std::thread& thread : threads) thread.join();
  });
}

double allocate_alone(long count) {
  return time_steps(count, [](long) {
    void* pointer = nullptr;
    require(cudaMalloc(&pointer, 1024));
    require(cudaFree(pointer));
  });
}

// The neighbour keeps the driver's 2 MiB block mapped, which makes each pair far cheaper.
double allocate_beside_another(long count) {
  const Buffer neighbour(1024);
  return allocate_alone(count);
}

template <typename Record>
double time_replays(long count, Record record) {
  const Stream stream;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  require(cudaStreamBeginCapture(stream.handle, cudaStreamCaptureModeGlobal));
  record(stream.handle);
  require(cudaStreamEndCapture(stream.handle, &graph));
  require(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  const double seconds = time_steps(count, [&](long) { require(cudaGraphLaunch(executable, stream.handle)); });
  require(cudaGraphExecDestroy(executable));
  require(cudaGraphDestroy(graph));
  return seconds;
}

// Two lines, since launches of one kernel from one line need no marks between them.
double replay_small_kernels(long count) {
  const Buffer buffer(1024 * sizeof(float));
  return time_replays(count, [&](cudaStream_t stream) {
    for (int i = 0; i < 50; ++i) {
      add_one<<<4, 256, 0, stream>>>(buffer.data);
      add_one<<<4, 256, 0, stream>>>(buffer.data);
    }
  });
}

double replay_kernels_of_3_us(long count) {
  return time_replays(count, [](cudaStream_t stream) {
    for (int i = 0; i < 200; ++i) {
      spin<0><<<132, 256, 0, stream>>>();
      spin<1><<<132, 256, 0, stream>>>();
    }
  });
}

double stencil(long count) {
  constexpr unsigned side = 8192, threads = 256;
  const Buffer even(side * side * sizeof(float)), odd(side * side * sizeof(float));
  return time_steps(count, [&](long i) {
    diffuse<<<dim3(side / threads, side), threads>>>((i % 2 ? odd : even).data, (i % 2 ? even : odd).data, side);
  });
}

// The kernel does next to nothing, so the time is that of whatever scans its argument.
double touch_large_buffer(long count) {
  const Buffer buffer(large_bytes);
  return time_steps(count, [&](long) { add_one<<<1, 32>>>(buffer.data); });
}

double copy_large_buffer(long count) {
  const Buffer to(large_bytes), from(large_bytes);
  return time_steps(count,
                    [&](long) { require(cudaMemcpyAsync(to.data, from.data, large_bytes, cudaMemcpyDeviceToDevice)); });
}

constexpr struct {
  const char* name;
  double (*seconds_for)(long count);
} workloads[] = {{"empty", empty},
                 {"threads", eight_threads},
                 {"malloc", allocate_alone},
                 {"malloc-beside", allocate_beside_another},
                 {"graph", replay_small_kernels},
                 {"graph-3us", replay_kernels_of_3_us},
                 {"stencil", stencil},
                 {"scan", touch_large_buffer},
                 {"copy", copy_large_buffer}};

// Bytes a second, or 0 if the device does not say.
double peak_bandwidth() {
  int kilohertz = 0, bits = 0;
  cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, 0);
  cudaDeviceGetAttribute(&bits, cudaDevAttrGlobalMemoryBusWidth, 0);
  cudaGetLastError();
  return 2e3 * kilohertz * bits / 8;
}

}  // namespace

int main(int argc, char**) {
  launch_empty(1, nullptr);
  finish();
  if (argc > 1) {
    std::printf("%.6f\n", now());
    return 0;
  }
  std::printf("reply {\"pid\": %d, \"peak_bandwidth\": %.0f}\n", getpid(), peak_bandwidth());
  char name[32];
  long count = 0;
  while (std::fflush(stdout) == 0 && std::scanf("%31s %ld", name, &count) == 2) {
    for (const auto& [known, seconds_for] : workloads) {
      if (std::strcmp(name, known) != 0) continue;
      std::printf("reply {\"seconds\": %.9f}\n", count > 0 ? seconds_for(count) : 0);
    }
  }
}
