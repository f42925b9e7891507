// Long and hostile runs. The number after a case's name sets its size; test_endurance.py says what is expected.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "tests/programs/cases/kernels.h"

static void print_peak_memory() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.rfind("VmHWM:", 0) == 0) std::puts(line.c_str());
  }
}

// Calls `leaf` through a stack that differs for each value of the lowest `depth` bits of `path`.
__attribute__((noinline)) static void descend(long path, int depth, const std::function<void()>& leaf) {
  [[maybe_unused]] static volatile int turns;  // keeps the two calls apart
  if (depth == 0) {
    leaf();
  } else if (path & 1) {
    descend(path >> 1, depth - 1, leaf);
    turns = 1;
  } else {
    descend(path >> 1, depth - 1, leaf);
    turns = 2;
  }
}

static void work_a_little() {
  float* data = nullptr;
  if (cudaMalloc(&data, KiB) != cudaSuccess) return;
  step<<<1, 1, 0, cudaStreamPerThread>>>(data);
  cudaFree(data);
}

// That many launches, and a tenth as many allocations.
//! driven: yes
CASE(long_run) {
  for (long round = case_number() / 10; round > 0; --round) {
    float* data = allocate(KiB);
    for (int i = 0; i < 5; ++i) {
      step<<<1, 32>>>(data);
      nothing<<<1, 32>>>();
    }
    OK(cudaFree(data));
  }
  print_peak_memory();
}

//! driven: yes
CASE(many_live_allocations) {
  for (long i = case_number(); i > 0; --i) allocate(512);
  print_peak_memory();
}

//! driven: yes
CASE(endless_configurations) {
  for (long i = case_number(); i > 0; --i) nothing<<<dim3(i % 1000 + 1, i / 1000 % 1000 + 1, i / 1000000 + 1), 1>>>();
  print_peak_memory();
}

//! driven: yes
CASE(endless_stacks) {
  for (long i = case_number(); i > 0; --i) descend(i, 22, [] { OK(cudaFree(allocate(KiB))); });
  print_peak_memory();
}

// A program that recovers from a failed allocation is still correct when its stack can no longer be kept.
CASE(recovery_past_the_cap_on_stacks) {
  for (long i = 0; i < 17000; ++i) descend(i, 15, [] { nothing<<<1, 1>>>(); });
  float* data = nullptr;
  for (volatile size_t bytes = 1024 * GiB; cudaMalloc(&data, bytes) != cudaSuccess;) bytes = KiB;
  OK(cudaFree(data));
}

//! driven: yes
CASE(ignored_failure_past_the_cap_on_stacks) {
  for (long i = 0; i < 17000; ++i) descend(i, 15, [] { nothing<<<1, 1>>>(); });
  float* data = nullptr;
  EXPECT(cudaMalloc(&data, 1024 * GiB), 2);
  OK(cudaFree(allocate(KiB)));
}

//! driven: yes
CASE(leak_past_the_cap_on_sites) {
  for (long i = 0; i < 9000; ++i) descend(i, 14, [] { OK(cudaFree(allocate(KiB))); });
  allocate(GiB);
}

//! driven: yes
CASE(endless_findings) {
  for (long i = case_number(); i > 0; --i) descend(i, 22, [] { nothing<<<0, 1>>>(); });
  print_peak_memory();
}

// Each of 64 threads makes that many contexts, and in each allocates twice and launches ten times.
//! driven: yes
CASE(threads_with_contexts) {
  OK(cuInit(0));
  std::vector<std::thread> threads(64);
  for (std::thread& thread : threads) {
    thread = std::thread([] {
      for (long round = case_number(); round > 0; --round) {
        CUcontext context = nullptr;
        OK(cuCtxCreate(&context, nullptr, 0, 0));
        float *first = allocate(KiB), *second = allocate(3 * MiB);
        for (int i = 0; i < 10; ++i) step<<<1, 1>>>(first);
        free_all({first, second});
        OK(cuCtxDestroy(context));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// All in one context, where one thread's freed address is at once another's buffer.
//! driven: yes
CASE(threads_sharing_a_context) {
  std::vector<std::thread> threads(64);
  for (std::thread& thread : threads) {
    thread = std::thread([] {
      for (long round = case_number(); round > 0; --round) work_a_little();
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// Every other child tries CUDA, which must fail and not hang.
//! driven: yes
CASE(forks_during_launches) {
  work_a_little();
  std::atomic<bool> stop = false;
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      while (!stop) work_a_little();
    });
  }
  for (long i = case_number(); i > 0; --i) {
    if (fork() == 0) {
      CUdeviceptr data = 0;
      if (i % 2 == 1) EXPECT(cuMemAlloc(&data, KiB), 3);
      _exit(0);
    }
    int status = -1;
    wait(&status);
    OK(status);
  }
  stop = true;
  for (std::thread& thread : threads) thread.join();
}

//! driven: yes
CASE(calls_from_stream_callbacks) {
  const cudaStream_t stream = make_stream();
  const auto call_cuda = [](void*) {
    CUdeviceptr data = 0;
    EXPECT(cuMemAlloc(&data, KiB), 800);
  };
  for (long i = case_number(); i > 0; --i) {
    nothing<<<1, 1, 0, stream>>>();
    OK(cudaLaunchHostFunc(stream, call_cuda, nullptr));
    work_a_little();
  }
  OK(cudaDeviceSynchronize());
}

struct WorksAtTheEnd {
  ~WorksAtTheEnd() {
    if (armed) work_a_little();
  }
  bool armed = false;
};
static WorksAtTheEnd after_the_driver;

// The driver still serves the last two of the three.
//! driven: yes
CASE(calls_from_destructors) {
  after_the_driver.armed = true;
  work_a_little();
  static WorksAtTheEnd before_the_driver{true};
  std::thread([] { thread_local WorksAtTheEnd with_the_thread{true}; }).join();
}

//! driven: yes
CASE(exits_while_threads_work) {
  work_a_little();
  for (int i = 0; i < 8; ++i) {
    std::thread([] {
      for (;;) work_a_little();
    }).detach();
  }
  usleep(case_number());
}

// Makes one new finding after another among allocations and launches, for that many rounds.
//! driven: yes
CASE(keeps_making_findings) {
  work_a_little();
  nothing<<<0, 1>>>();
  std::puts("started");
  for (long i = 0; i < case_number(); ++i) {
    descend(i, 12, [] {
      nothing<<<0, 1>>>();
      float* data = allocate(512);
      for (int launch = 0; launch < 100; ++launch) step<<<1, 1>>>(data);
    });
  }
}
