// Programs with unusual habits that have nothing to do with CUDA. test_harm.py says what is expected of them.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstring>
#include <utility>

#include "tests/programs/case.h"

template <class Value, int... to_lengthen_the_name>
__global__ void fill(Value* data) {
  *data = 1;
}

static void* allocate(size_t bytes) {
  void* data = nullptr;
  OK(cudaMalloc(&data, bytes));
  return data;
}

static void free_twice() {
  void* data = allocate(KiB);
  OK(cudaFree(data));
  EXPECT(cudaFree(data), cudaErrorInvalidValue);
}

static void* run_thread(void* (*body)(void*), size_t stack_bytes) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  OK(pthread_attr_setstacksize(&attributes, stack_bytes));
  pthread_t thread{};
  void* result = nullptr;
  OK(pthread_create(&thread, &attributes, body, nullptr));
  OK(pthread_join(thread, &result));
  return result;
}

CASE(data_file_gets_descriptor_2) {
  close(STDERR_FILENO);
  const int file = open("data", O_WRONLY | O_CREAT, 0600);
  free_twice();
  dprintf(file, "written to %d\n", file);
}

CASE(limits_its_address_space) {
  long pages = 0;
  FILE* sizes = std::fopen("/proc/self/statm", "r");
  EXPECT(std::fscanf(sizes, "%ld", &pages), 1);
  const rlim_t bytes = pages * sysconf(_SC_PAGESIZE) + 1280 * MiB;
  const rlimit limit{bytes, bytes};
  OK(setrlimit(RLIMIT_AS, &limit));
  free_twice();
  void* volatile most_of_it = std::malloc(GiB);
  EXPECT(most_of_it != nullptr, true);
}

// The simulator's calls are no cancellation points, unless they wait.
CASE(is_cancelled) {
  const auto between_calls = [](void*) -> void* {
    pthread_cancel(pthread_self());
    free_twice();
    for (int i = 0; i < 5000; ++i) allocate(KiB);
    std::puts("past the calls");
    pthread_testcancel();
    return nullptr;
  };
  // Buffered, since a write is a cancellation point.
  static char buffer[256];
  std::setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  std::puts("started");
  EXPECT(run_thread(between_calls, MiB), PTHREAD_CANCELED);

  const auto in_a_wait = [](void*) -> void* {
    simulate_next_launch(0, 60'000);
    fill<<<1, 1>>>(static_cast<int*>(allocate(KiB)));
    pthread_cancel(pthread_self());
    cudaDeviceSynchronize();
    return nullptr;
  };
  EXPECT(run_thread(in_a_wait, MiB), PTHREAD_CANCELED);
}

template <int... numbers>
static void launch_too_many_blocks(float* data, std::integer_sequence<int, numbers...>) {
  fill<float, numbers...><<<dim3(1, 99999), 1>>>(data);
}

CASE(has_the_smallest_stack) {
  const auto body = [](void*) -> void* {
    // The program's own frames.
    static_cast<volatile char*>(alloca(case_number() + 1))[0] = 0;
    auto* data = static_cast<float*>(allocate(MiB));
    fill<<<1, 1>>>(data);
    launch_too_many_blocks(data, std::make_integer_sequence<int, 100>());
    free_twice();
    void* too_much = nullptr;
    EXPECT(cudaMalloc(&too_much, 1024 * GiB), cudaErrorMemoryAllocation);
    simulate_next_launch(cudaErrorIllegalAddress, 0);
    fill<<<1, 1>>>(data);
    EXPECT(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    std::puts("done");
    std::exit(0);
  };
  run_thread(body, PTHREAD_STACK_MIN);
}

#if !defined(__CUDA_ARCH__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
static std::atomic<size_t> least_refused = SIZE_MAX;

extern "C" void* __libc_malloc(size_t);

// Fails for cudawatch alone.
extern "C" void* malloc(size_t bytes) noexcept {
  Dl_info caller{};
  const bool refused = bytes >= least_refused && dladdr(__builtin_return_address(0), &caller) != 0 &&
                       std::strstr(caller.dli_fname, "libcudawatch") != nullptr;
  return refused ? nullptr : __libc_malloc(bytes);
}

// From the first call that makes a large enough request, or with no size, only after CUDA has started.
CASE(leaves_no_memory) {
  if (*case_argument == '\0') OK(cudaFree(nullptr));
  least_refused = case_number();
  OK(cudaFree(allocate(KiB)));
}
#endif
