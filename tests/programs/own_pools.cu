// Allocators that describe themselves through NVTX's memory extension. test_own_pool.py runs each case.
#include <cuda.h>
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExtMem.h>
#include <nvtx3/nvToolsExtPayload.h>

#include <thread>
#include <vector>

#include "tests/programs/case.h"

__global__ void touch(char* data, long offset) { data[offset] = 1; }

namespace {

using Range = nvtxMemVirtualRangeDesc_t;

template <class Description>
Description described() {
  Description description{};
  description.extCompatID = NVTX_EXT_COMPATID_MEM;
  description.structSize = sizeof description;
  return description;
}

char* device_memory(size_t bytes) {
  char* memory = nullptr;
  OK(cudaMalloc(&memory, bytes));
  return memory;
}

// It hands out the next bytes, and never reuses any until it is reset.
class Arena {
 public:
  Arena(char* memory, size_t bytes, uint32_t usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR) : base(memory) {
    const Range range{bytes, memory};
    auto description = described<nvtxMemHeapDesc_t>();
    description.usage = usage;
    description.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    description.typeSpecificDescSize = sizeof range;
    description.typeSpecificDesc = &range;
    heap = nvtxMemHeapRegister(nullptr, &description);
  }
  explicit Arena(size_t bytes) : Arena(device_memory(bytes), bytes) {}

  __attribute__((noinline)) char* take(size_t bytes) {
    char* piece = base + used;
    announce({{bytes, piece}});
    used += bytes;
    return piece;
  }

  __attribute__((noinline)) void announce(const std::vector<Range>& ranges, nvtxMemRegionHandle_t* handles = nullptr) {
    auto batch = described<nvtxMemRegionsRegisterBatch_t>();
    batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    batch.heap = heap;
    batch.regionCount = ranges.size();
    batch.regionDescElementSize = sizeof(Range);
    batch.regionDescElements = ranges.data();
    batch.regionHandleElementsOut = handles;
    nvtxMemRegionsRegister(nullptr, &batch);
  }

  static void resize(Range range) {
    auto batch = described<nvtxMemRegionsResizeBatch_t>();
    batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    batch.regionDescCount = 1;
    batch.regionDescElementSize = sizeof range;
    batch.regionDescElements = &range;
    nvtxMemRegionsResize(nullptr, &batch);
  }

  static void give_back(const std::vector<nvtxMemRegionRef_t>& references, uint32_t type) {
    auto batch = described<nvtxMemRegionsUnregisterBatch_t>();
    batch.refType = type;
    batch.refCount = references.size();
    batch.refElementSize = sizeof(nvtxMemRegionRef_t);
    batch.refElements = references.data();
    nvtxMemRegionsUnregister(nullptr, &batch);
  }
  static void give_back(const char* piece) { give_back({{piece}}, NVTX_MEM_REGION_REF_TYPE_POINTER); }

  void reset() {
    nvtxMemHeapReset(nullptr, heap);
    used = 0;
  }

  void destroy() const {
    nvtxMemHeapUnregister(nullptr, heap);
    OK(cudaFree(base));
  }

  char* base;
  size_t used = 0;
  nvtxMemHeapHandle_t heap;
};

}  // namespace

// Like many pools, this one lasts as long as the program.
CASE(two_lines_leak) {
  Arena arena(16 * MiB);
  char* first = arena.take(1 * MiB);   // <- first leak
  char* second = arena.take(2 * MiB);  // <- second leak
  Arena::give_back(arena.take(4 * MiB));
  if (fixed) Arena::give_back({{first}, {second}}, NVTX_MEM_REGION_REF_TYPE_POINTER);
}

CASE(resets_each_step) {
  Arena arena(256 * MiB);
  for (int i = 0; i < 50; ++i) {
    touch<<<1, 1>>>(arena.take(4 * MiB), 0);  // <- growth
    if (fixed) arena.reset();
  }
  OK(cudaDeviceSynchronize());
  arena.destroy();
}

CASE(goes_by_handles) {
  Arena arena(16 * MiB);
  EXPECT(arena.heap, arena.base);
  nvtxMemRegionHandle_t handles[3] = {};
  arena.announce({{1 * MiB, arena.base}, {2 * MiB, arena.base + 2 * MiB}, {4 * MiB, arena.base + 8 * MiB}}, handles);
  std::vector<nvtxMemRegionRef_t> references(2);
  references[0].handle = handles[0];
  references[1].handle = handles[2];
  Arena::give_back(references, NVTX_MEM_REGION_REF_TYPE_HANDLE);
}

CASE(resizes) {
  Arena arena(16 * MiB);
  char* piece = arena.take(1 * MiB);  // <- resized
  Arena::resize({8 * MiB, piece});
  Arena::resize({3 * MiB, piece});
}

// Only the neighbour's piece outlives it, unless the whole process is reset.
CASE(ends_an_arena) {
  Arena arena(16 * MiB), neighbour(16 * MiB);
  for (int i = 0; i < 3; ++i) arena.take(2 * MiB);
  neighbour.take(1 * MiB);
  const std::string how = case_argument;
  if (how == "reset") arena.reset();
  if (how == "unregister") nvtxMemHeapUnregister(nullptr, arena.heap);
  if (how == "free") OK(cudaFree(arena.base));
  if (how == "reset-process") nvtxMemHeapReset(nullptr, NVTX_MEM_HEAP_HANDLE_PROCESS_WIDE);
  if (how == "reset-device") OK(cudaDeviceReset());
}

CASE(nests_arenas) {
  Arena outer(16 * MiB);
  Arena inner(outer.take(8 * MiB), 8 * MiB);
  EXPECT(inner.heap != outer.heap, true);
  outer.take(1 * MiB);
  inner.take(2 * MiB);
  inner.take(2 * MiB);
  nvtxMemHeapUnregister(nullptr, inner.heap);
  Arena::give_back(inner.base);
  outer.take(2 * MiB);
}

CASE(maps_as_it_grows) {
  OK(cudaFree(nullptr));
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUdeviceptr base = 0;
  OK(cuMemAddressReserve(&base, 16 * MiB, 0, 0, 0));
  Arena arena(reinterpret_cast<char*>(base), 16 * MiB);
  for (int i = 0; i < 3; ++i) {
    CUmemGenericAllocationHandle handle = 0;
    OK(cuMemCreate(&handle, 2 * MiB, &properties, 0));
    OK(cuMemMap(base + arena.used, 2 * MiB, 0, handle, 0));
    OK(cuMemRelease(handle));
    arena.take(2 * MiB);
  }
  OK(cuMemUnmap(base + 4 * MiB, 2 * MiB));
}

CASE(uses_another_device) {
  OK(cudaSetDevice(1));
  Arena arena(16 * MiB);
  OK(cudaSetDevice(0));
  OK(cudaFree(device_memory(KiB)));
  arena.take(1 * MiB);
}

CASE(shares_between_threads) {
  OK(cudaFree(nullptr));
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([] {
      Arena arena(16 * MiB);
      for (int j = 0; j < 1000; ++j) Arena::give_back(arena.take(KiB));
      arena.take(1 * MiB);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

CASE(describes_no_suballocation) {
  char* memory = device_memory(16 * MiB);
  Arena layout(memory, 16 * MiB, NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT);
  layout.take(1 * MiB);
  std::vector<char> plain(MiB);
  Arena(plain.data(), MiB).take(KiB);
  char* pinned = nullptr;
  OK(cudaMallocHost(&pinned, MiB));
  Arena(pinned, MiB).take(KiB);
  OK(cudaFreeHost(pinned));

  Arena arena(memory, 16 * MiB);
  arena.take(0);
  Arena::give_back(memory + 1);
  Arena::resize({KiB, memory + 1});
  const nvtxMemRegionsRegisterBatch_t blank{};
  nvtxMemRegionsRegister(nullptr, &blank);
  nvtxMemRegionsRegister(nullptr, nullptr);
  nvtxMemHeapUnregister(nullptr, nvtxMemHeapRegister(nullptr, nullptr));
  arena.destroy();
}

// The stand-in for PyTorch takes a block, and tells of one tensor that fills it.
CASE(divides_a_tensor) {
  OK(cudaFree(nullptr));
  using Allocate = CUresult (*)(char**, size_t);
  using Report = void (*)(char*, int64_t bytes, size_t allocated, size_t reserved, uint16_t device);
  const auto allocate = reinterpret_cast<Allocate>(dlsym(dlopen("libc10_cuda.so", RTLD_NOW), "cufftMakePlanMany"));
  const auto report =
      reinterpret_cast<Report>(dlsym(RTLD_DEFAULT, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"));
  char* tensor = nullptr;
  OK(allocate(&tensor, 16 * MiB));
  report(tensor, 16 * MiB, 16 * MiB, 16 * MiB, /*cuda:0*/ 1);
  Arena arena(tensor, 16 * MiB);
  Arena::give_back(arena.take(1 * MiB));
  arena.take(1 * MiB);
  arena.reset();
}

CASE(faults) {
  Arena arena(16 * MiB);
  arena.take(1 * MiB);
  char* piece = arena.take(2 * MiB);  // <- argument
  simulate_next_launch(700, 0);
  touch<<<1, 1>>>(piece + 256, 1L << 38);  // <- kernel-fault
  Arena::give_back(piece);
  EXPECT(cudaDeviceSynchronize(), 700);
}

CASE(replays_a_graph) {
  Arena arena(16 * MiB);
  char* piece = arena.take(1 * MiB);  // <- captured
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  touch<<<1, 1, 0, cudaStreamPerThread>>>(piece, 0);
  OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  fixed ? Arena::resize({2 * MiB, piece}) : Arena::give_back(piece);  // <- given back
  OK(cudaGraphLaunch(executable, cudaStreamPerThread));               // <- use-after-free
  OK(cudaDeviceSynchronize());
  OK(cudaGraphExecDestroy(executable));
  OK(cudaGraphDestroy(graph));
  arena.destroy();
}

// Its first call of NVTX comes before CUDA starts if the argument is "early". Any other names a tool for it to ask for.
CASE(annotates) {
  const std::string argument = case_argument;
  if (argument == "early") {
    nvtxMarkA("early");
  } else if (!argument.empty()) {
    setenv("NVTX_INJECTION64_PATH", case_argument, /*overwrite=*/0);
  }
  OK(cudaFree(nullptr));
  const int depth = nvtxRangePushA("step");
  const nvtxDomainHandle_t domain = nvtxDomainCreateA("domain");
  const nvtxPayloadSchemaAttr_t schema{};
  std::printf("push %d, range %llu, schema %llu, permissions %p\n", depth,
              static_cast<unsigned long long>(nvtxRangeStartA("range")),
              static_cast<unsigned long long>(nvtxPayloadSchemaRegister(domain, &schema)),
              static_cast<void*>(nvtxMemPermissionsCreate(domain, 0)));
  Arena arena(16 * MiB);
  arena.take(1 * MiB);
  arena.destroy();
  std::printf("pop %d\n", nvtxRangePop());
}

CASE(starts_with_a_host_arena) {
  std::vector<char> plain(MiB);
  Arena(plain.data(), MiB).take(KiB);
  Arena(16 * MiB).take(1 * MiB);
}

CASE(prints_the_tool) {
  OK(cudaFree(nullptr));
  const char* tool = std::getenv("NVTX_INJECTION64_PATH");
  std::puts(tool != nullptr ? tool : "none");
}
