// Memory and handles that are never given back, and programs that only look that way.
#include <csignal>
#include <deque>

#include "tests/programs/cases/kernels.h"

//! warning: leak
//! says: 3 MiB
CASE(buffer_never_freed) {
  float* freed = allocate(5 * MiB);
  float* kept = allocate(3 * MiB);  // <- leak
  OK(cudaFree(freed));
  if (fixed) OK(cudaFree(kept));
}

//! warning: leak
//! says: 6 MiB; pinned
CASE(pinned_buffer_never_freed) {
  void* data = nullptr;
  OK(cudaMallocHost(&data, 6 * MiB));  // <- leak
  if (fixed) OK(cudaFreeHost(data));
}

//! warning: leak
//! says: 8 MiB; cuFFT
CASE(library_never_shut_down) {
  OK(cudaFree(nullptr));
  void* plan = cufftPlan3d();  // <- leak
  if (fixed) cufftDestroy(plan);
}

// Destroying a context does not take this kind back.
//! warning: leak
//! says: 4 MiB
CASE(virtual_memory_outlives_a_reset) {
  OK(cudaFree(nullptr));
  const CUmemAllocationProp properties = on_first_device();
  CUmemGenericAllocationHandle handle = 0;
  OK(cuMemCreate(&handle, 4 * MiB, &properties, 0));  // <- leak
  OK(cudaDeviceReset());
  if (fixed) OK(cuMemRelease(handle));
}

struct Owner {
  ~Owner() {
    if (data) cudaFree(data);
  }
  float* data = nullptr;
};

// Constructed before CUDA starts, so the driver has shut down when it frees.
static Owner global_owner;

CASE(freed_by_a_global_destructor) { global_owner.data = allocate(3 * MiB); }

CASE(freed_by_a_local_static_destructor) {
  float* data = allocate(3 * MiB);
  static Owner owner;
  owner.data = data;
}

//! warning: growth
//! says: 4 MiB; 160 MiB; full
CASE(device_memory_grows) {
  for (int i = 0; i < 40; ++i) {
    float* data = allocate(4 * MiB);  // <- growth
    step<<<1, 1>>>(data);
    if (fixed) OK(cudaFree(data));
  }
}

//! warning: growth
//! says: 4 MiB
CASE(pool_memory_grows) {
  for (int i = 0; i < 40; ++i) {
    float* data = nullptr;
    OK(cudaMallocAsync(&data, 4 * MiB, nullptr));  // <- growth
    step<<<1, 1>>>(data);
    if (fixed) OK(cudaFreeAsync(data, nullptr));
  }
  OK(cudaDeviceSynchronize());
}

//! warning: growth
//! says: 4 MiB; pinned
CASE(pinned_memory_grows) {
  for (int i = 0; i < 24; ++i) {
    void* data = nullptr;
    OK(cudaMallocHost(&data, 4 * MiB));  // <- growth
    nothing<<<1, 1>>>();
    if (fixed) OK(cudaFreeHost(data));
  }
}

// The plan's two inner allocations make one finding, at the user's call.
//! warning: growth
//! says: cuFFT; 240 MiB
CASE(plan_made_on_every_step) {
  for (int i = 0; i < 30; ++i) {
    nothing<<<1, 1>>>();
    void* plan = cufftPlan3d();  // <- growth
    if (fixed) cufftDestroy(plan);
  }
}

static __attribute__((noinline)) float* allocate_for_anyone(size_t bytes) {
  float* data = nullptr;
  OK(cudaMalloc(&data, bytes));
  return data;
}

//! warning: growth
//! says: 660 MiB in 41 allocations; adds 4 MiB
CASE(growth_counts_all_that_its_call_site_holds) {
  float* table = allocate_for_anyone(500 * MiB);
  for (int i = 0; i < 40; ++i) {
    float* data = allocate_for_anyone(4 * MiB);
    step<<<1, 1>>>(data);
    if (fixed) OK(cudaFree(data));
  }
  if (fixed) OK(cudaFree(table));
}

//! warning: growth
//! lacks: full
CASE(managed_memory_grows_without_filling_the_device) {
  for (int i = 0; i < 40; ++i) {
    float* data = nullptr;
    OK(cudaMallocManaged(&data, 4 * MiB));  // <- growth
    nothing<<<1, 1>>>();
    if (fixed) OK(cudaFree(data));
  }
}

//! status: 137
//! warning: growth
CASE(killed_while_growing) {
  for (int i = 0; i < 30; ++i) {
    float* data = allocate(8 * MiB);  // <- growth
    if (fixed) OK(cudaFree(data));
  }
  if (!fixed) std::raise(SIGKILL);
}

// Killed, so that no free withdraws the finding: only the plateau can.
//! status: 137
CASE(model_built_once_is_not_growth) {
  std::vector<float*> layers(40);
  for (float*& layer : layers) layer = allocate(4 * MiB);
  for (int epoch = 0; epoch < 100; ++epoch) {
    for (float* layer : layers) step<<<1, 1>>>(layer);
  }
  OK(cudaDeviceSynchronize());
  std::raise(SIGKILL);
}

//! status: 137
CASE(bounded_cache_is_not_growth) {
  std::deque<float*> cache;
  for (int i = 0; i < 400; ++i) {
    cache.push_back(allocate(4 * MiB));
    step<<<1, 1>>>(cache.back());
    if (cache.size() <= 30) continue;
    OK(cudaFree(cache.front()));
    cache.pop_front();
  }
  std::raise(SIGKILL);
}

//! status: 137
CASE(pool_warming_up_is_not_growth) {
  for (int round = 1; round <= 40; ++round) {
    std::vector<void*> buffers(std::min(round, 30));
    for (void*& data : buffers) OK(cudaMallocAsync(&data, 4 * MiB, nullptr));
    if (round == 40) std::raise(SIGKILL);
    for (void* data : buffers) OK(cudaFreeAsync(data, nullptr));
  }
}

//! warning: growth
//! says: 2000; streams
CASE(streams_pile_up) {
  for (int i = 0; i < 2000; ++i) {
    cudaStream_t stream = nullptr;
    OK(cudaStreamCreate(&stream));  // <- growth
    if (fixed) OK(cudaStreamDestroy(stream));
  }
}

//! warning: growth
//! says: 20000; events
CASE(events_pile_up) {
  for (int i = 0; i < 20000; ++i) {
    cudaEvent_t event = nullptr;
    OK(cudaEventCreate(&event));  // <- growth
    nothing<<<1, 1>>>();
    if (fixed) OK(cudaEventDestroy(event));
  }
}

//! warning: growth
//! says: 2000; graphs
CASE(graphs_pile_up) {
  const Recording recording([](cudaStream_t stream) { nothing<<<1, 1, 0, stream>>>(); });
  for (int i = 0; i < 2000; ++i) {
    cudaGraphExec_t executable = nullptr;
    OK(cudaGraphInstantiate(&executable, recording.graph));  // <- growth
    if (fixed) OK(cudaGraphExecDestroy(executable));
  }
}

// Only on the simulator, like the next: a GPU takes too long over so many.
//! simulator:
//! warning: growth
//! says: 2000; modules
CASE(modules_pile_up) {
  OK(cudaFree(nullptr));
  for (int i = 0; i < 2000; ++i) {
    CUmodule module = nullptr;
    OK(cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n"));  // <- growth
    nothing<<<1, 1>>>();
    if (fixed) OK(cuModuleUnload(module));
  }
}

//! simulator:
//! warning: growth
//! says: 60; contexts
CASE(contexts_pile_up) {
  OK(cuInit(0));
  for (int i = 0; i < 60; ++i) {
    CUcontext context = nullptr;
    OK(cuCtxCreate(&context, nullptr, 0, 0));  // <- growth
    if (fixed) OK(cuCtxDestroy(context));
  }
}

//! warning: growth
//! says: cuFFT; it is a leak; cufftDestroy
//! lacks: device is full
CASE(plans_grow_until_a_reset) {
  OK(cudaFree(nullptr));
  for (int call = 0; call < 30; ++call) {
    void* plan = cufftPlan3d();  // <- growth
    nothing<<<1, 1>>>();
    if (fixed) cufftDestroy(plan);
  }
  OK(cudaDeviceReset());
}

//! warning: leak
//! says: 400 MiB; it is a leak; cufftDestroy
CASE(few_large_plans_kept_until_a_reset) {
  OK(cudaFree(nullptr));
  for (volatile int call = 0; call < 4; ++call) {
    CUdeviceptr plan = 0;
    OK(cufftMakePlanMany(&plan, 100 * MiB));  // <- leak
    nothing<<<1, 1>>>();
    if (fixed) OK(cuMemFree(plan));
  }
  OK(cudaDeviceReset());
}

//! warning: growth
//! says: 200; modules
CASE(libraries_pile_up) {
  OK(cudaFree(nullptr));
  const char* code = ".version 7.0\n.target sm_75\n.address_size 64\n";
  for (int i = 0; i < 200; ++i) {
    CUlibrary library = nullptr;
    OK(cuLibraryLoadData(&library, code, nullptr, nullptr, 0, nullptr, nullptr, 0));  // <- growth
    nothing<<<1, 1>>>();
    if (fixed) OK(cuLibraryUnload(library));
  }
}
