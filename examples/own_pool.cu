// A pool of equal slots that describes itself through NVTX's memory extension, and a loop that leaks one slot a step.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExtMem.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

template <class Description>
Description described() {
  Description description{};
  description.extCompatID = NVTX_EXT_COMPATID_MEM;
  description.structSize = sizeof description;
  return description;
}

class Pool {
 public:
  Pool(size_t slots, size_t slot_bytes) : slot_bytes_(slot_bytes) {
    if (cudaMalloc(&memory_, slots * slot_bytes) != cudaSuccess) give_up("no device memory");
    for (size_t i = 0; i < slots; ++i) free_.push_back(memory_ + i * slot_bytes);

    const nvtxMemVirtualRangeDesc_t range{slots * slot_bytes, memory_};
    auto heap = described<nvtxMemHeapDesc_t>();
    heap.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
    heap.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    heap.typeSpecificDescSize = sizeof range;
    heap.typeSpecificDesc = &range;
    heap_ = nvtxMemHeapRegister(domain_, &heap);
  }

  ~Pool() {
    nvtxMemHeapUnregister(domain_, heap_);
    cudaFree(memory_);
  }

  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  float* allocate() {
    if (free_.empty()) give_up("the pool is empty");
    void* slot = free_.back();
    free_.pop_back();

    const nvtxMemVirtualRangeDesc_t range{slot_bytes_, slot};
    auto regions = described<nvtxMemRegionsRegisterBatch_t>();
    regions.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    regions.heap = heap_;
    regions.regionCount = 1;
    regions.regionDescElementSize = sizeof range;
    regions.regionDescElements = &range;
    nvtxMemRegionsRegister(domain_, &regions);
    return static_cast<float*>(slot);
  }

  void release(float* slot) {
    const nvtxMemRegionRef_t reference{slot};
    auto regions = described<nvtxMemRegionsUnregisterBatch_t>();
    regions.refType = NVTX_MEM_REGION_REF_TYPE_POINTER;
    regions.refCount = 1;
    regions.refElementSize = sizeof reference;
    regions.refElements = &reference;
    nvtxMemRegionsUnregister(domain_, &regions);

    free_.push_back(slot);
  }

 private:
  [[noreturn]] static void give_up(const char* why) {
    std::fprintf(stderr, "%s\n", why);
    std::exit(1);
  }

  size_t slot_bytes_;
  char* memory_ = nullptr;
  std::vector<void*> free_;
  nvtxDomainHandle_t domain_ = nvtxDomainCreateA("pool");
  nvtxMemHeapHandle_t heap_ = nullptr;
};

constexpr int elements = 1 << 20;

__global__ void fill(float* field) { field[blockIdx.x * blockDim.x + threadIdx.x] = 1; }

__global__ void halve(const float* field, float* result) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  result[i] = field[i] / 2;
}

void step(Pool& pool) {
  float* field = pool.allocate();
  float* result = pool.allocate();  // never released
  fill<<<elements / 256, 256>>>(field);
  halve<<<elements / 256, 256>>>(field, result);
  pool.release(field);
}

int main() {
  Pool pool(64, elements * sizeof(float));
  for (int i = 0; i < 40; ++i) step(pool);
  std::printf("all the program knows: %s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
