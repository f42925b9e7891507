// How a test program tells the simulator what its device code would do, since the simulator does not run it.
// On a real driver this does nothing, and the kernel itself must fault or take its time. For C and C++.
#pragma once
#include <dlfcn.h>
#include <stddef.h>

// The calling thread's next launch, or the next kernel node it adds to a graph, keeps its stream busy for `busy_ms`
// and then kills the context with `error`, such as 700. An error of 0 lets it finish.
static inline void simulate_next_launch(int error, unsigned busy_ms) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* tell = driver ? dlsym(driver, "simulator_next_launch") : driver;
  if (tell) ((void (*)(int, unsigned))tell)(error, busy_ms);
}

// The same launch writes up to 8 bytes at `address`, or with a size of 0 reads there. An unmapped address faults.
static inline void simulate_next_access(const void* address, const void* bytes, size_t size) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* tell = driver ? dlsym(driver, "simulator_next_access") : driver;
  if (tell) ((void (*)(const void*, const void*, size_t))tell)(address, bytes, size);
}

static inline int is_simulated(void) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  return driver && dlsym(driver, "simulator_marks");
}

// How many values the process has had streams write, progress marks included. On a real driver it stays 0.
static inline long simulated_marks(void) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* ask = driver ? dlsym(driver, "simulator_marks") : driver;
  return ask ? ((long (*)(void))ask)() : 0;
}

// Begins a global capture as a call newer than cudawatch would: no wrapper or subscriber sees it.
static inline void simulate_unknown_capture_call(void* stream) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* begin = driver ? dlsym(driver, "simulator_begin_capture") : driver;
  if (begin) ((void (*)(void*))begin)(stream);
}
