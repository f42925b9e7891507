// Memory that does not come from cudaMalloc or the device's own pool, and the less usual ways to copy it.
#include <unistd.h>

#include <algorithm>

#include "tests/programs/cases/kernels.h"

static CUdeviceptr on_device(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

//! warning: leak
//! says: 6 MiB; pinned; cudaHostUnregister
CASE(registered_memory_never_unregistered) {
  static std::vector<char> host(6 * MiB);
  OK(cudaHostRegister(host.data(), host.size(), 0));  // <- leak
  if (fixed) OK(cudaHostUnregister(host.data()));
}

//! error: invalid-free
//! says: cudaHostUnregister
CASE(host_free_of_registered_memory) {
  std::vector<char> host(MiB);
  OK(cudaHostRegister(host.data(), host.size(), 0));
  if (!fixed) EXPECT(cudaFreeHost(host.data()), 1);  // <- invalid-free
  OK(cudaHostUnregister(host.data()));
}

//! options: --poison --guard after
//! totals: allocations=2 frees=2
CASE(registered_memory_keeps_its_contents_and_outlives_the_registration) {
  std::vector<char> host(MiB, 7);
  float* data = allocate(MiB);
  OK(cudaHostRegister(host.data(), host.size(), 0));
  OK(cudaHostUnregister(host.data()));
  OK(cudaMemcpy(data, host.data(), MiB, cudaMemcpyHostToDevice));
  EXPECT(std::count(host.begin(), host.end(), 7), MiB);
  OK(cudaFree(data));
}

//! note: coverage
//! says: cuMemImportFromShareableHandle; not counted
CASE(imported_memory_gets_a_note) {
  OK(cudaFree(nullptr));
  CUmemAllocationProp properties = on_first_device();
  const auto type = properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  CUmemGenericAllocationHandle own = 0, imported = 0;
  int descriptor = -1;
  OK(cuMemCreate(&own, 2 * MiB, &properties, 0));
  OK(cuMemExportToShareableHandle(&descriptor, own, type, 0));
  OK(cuMemImportFromShareableHandle(&imported, reinterpret_cast<void*>(intptr_t{descriptor}), type));
  OK(cuMemRelease(imported));
  OK(cuMemRelease(own));
  close(descriptor);
}

static void take_and_give_back(CUmemLocation where, CUmemAllocationType type, size_t bytes) {
  CUmemoryPool pool = nullptr;
  CUdeviceptr data = 0;
  OK(cuMemGetDefaultMemPool(&pool, &where, type));
  OK(cuMemAllocFromPoolAsync(&data, bytes, pool, nullptr));
  OK(cuMemFreeAsync(data, nullptr));
  OK(cudaDeviceSynchronize());
}

//! options: --memory-limit 64MiB --max-peak 1MiB
//! totals: allocations=1 frees=1 peak_bytes=0
CASE(host_pool_is_not_the_devices_memory) {
  OK(cudaFree(nullptr));
  take_and_give_back({CU_MEM_LOCATION_TYPE_HOST, 0}, CU_MEM_ALLOCATION_TYPE_PINNED, 128 * MiB);
}

//! options: --memory-limit 64MiB
//! totals: allocations=1 frees=1
CASE(managed_pool_is_not_limited) {
  OK(cudaFree(nullptr));
  take_and_give_back({CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ALLOCATION_TYPE_MANAGED, 128 * MiB);
}

//! simulator: CUDASIM_DEVICES=2
//! options: --memory-limit 256MiB --max-peak 200MiB
//! totals: allocations=2 frees=2
CASE(another_devices_pool_is_charged_there) {
  float* own = allocate(160 * MiB);
  take_and_give_back({CU_MEM_LOCATION_TYPE_DEVICE, 1}, CU_MEM_ALLOCATION_TYPE_PINNED, 160 * MiB);
  OK(cudaFree(own));
}

//! options: --memory-limit 1GiB
//! changes: yes
//! error: out-of-memory
CASE(limit_holds_while_the_host_runs_ahead) {
  const cudaStream_t stream = make_stream();
  simulate_next_launch(0, 300);
  keep_busy<<<1, 1, 0, stream>>>(300);
  std::vector<float*> held;
  while (held.size() < (fixed ? 2 : 8)) {
    float* data = nullptr;
    if (cudaMallocAsync(&data, 384 * MiB, stream) != cudaSuccess) break;  // <- out-of-memory
    held.push_back(data);
  }
  EXPECT(held.size(), 2);
  OK(cudaStreamSynchronize(stream));
  free_all(held);
}

//! error: use-after-free
//! kernel: hold
CASE(base_of_a_reserved_range_is_stale_only_once_all_is_unmapped) {
  OK(cudaFree(nullptr));
  constexpr size_t page = 2 * MiB;
  const CUmemAllocationProp properties = on_first_device();
  CUdeviceptr base = 0;
  OK(cuMemAddressReserve(&base, 2 * page, 0, 0, 0));
  for (const size_t offset : {size_t{0}, page}) {
    CUmemGenericAllocationHandle handle = 0;
    OK(cuMemCreate(&handle, page, &properties, 0));
    OK(cuMemMap(base + offset, page, 0, handle, 0));
    OK(cuMemRelease(handle));
  }
  OK(cuMemUnmap(base, page));
  hold<<<1, 1>>>(reinterpret_cast<float*>(base), 0);
  OK(cudaDeviceSynchronize());
  OK(cuMemUnmap(base + page, page));
  if (!fixed) hold<<<1, 1>>>(reinterpret_cast<float*>(base), 0);  // <- use-after-free
  OK(cudaDeviceSynchronize());
  OK(cuMemAddressFree(base, 2 * page));
}

//! error: copy-out-of-bounds
//! says: 1 KiB past the end of its destination
CASE(second_copy_of_a_batch_runs_over) {
  float *from = allocate(4 * KiB), *first = allocate(4 * KiB), *second = allocate(KiB);
  CUdeviceptr targets[] = {on_device(first), on_device(second)}, sources[] = {on_device(from), on_device(from)};
  size_t sizes[] = {4 * KiB, fixed ? KiB : 2 * KiB}, start = 0;
  CUmemcpyAttributes order{CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  cuMemcpyBatchAsync(targets, sources, sizes, 2, &order, &start, 1, make_stream());  // <- copy-out-of-bounds
  free_all({from, first, second});
}

//! error: copy-out-of-bounds
//! says: 1 KiB past the end of its destination
CASE(copy_from_an_array_runs_over) {
  float* data = allocate(KiB);
  const CUDA_ARRAY_DESCRIPTOR shape{KiB, 0, CU_AD_FORMAT_FLOAT, 1};
  CUarray array = nullptr;
  OK(cuArrayCreate(&array, &shape));
  OK(cuMemcpyDtoA(array, 0, on_device(data), KiB));
  cuMemcpyAtoD(on_device(data), array, 0, fixed ? KiB : 2 * KiB);  // <- copy-out-of-bounds
  OK(cuArrayDestroy(array));
  OK(cudaFree(data));
}

//! error: copy-arguments
//! says: destination's pitch is 256 bytes; 512 bytes
CASE(pitch_narrower_than_a_row) {
  float *from = allocate(4 * KiB), *to = allocate(4 * KiB);
  const size_t pitch = fixed ? 512 : 256;
  EXPECT(cudaMemcpy2D(to, pitch, from, 512, 512, 4, cudaMemcpyDeviceToDevice), fixed ? 0 : 12);  // <- copy-arguments
  free_all({from, to});
}

//! watched: no
CASE(conforms_in_reserved_ranges_and_directions) {
  float* data = allocate(KiB);
  float host = 0;
  EXPECT(cudaMemcpy(&host, data, sizeof host, cudaMemcpyHostToDevice), 1);
  CUdeviceptr base = 0, start = 0;
  size_t bytes = 0;
  unsigned type = 1;
  OK(cuMemAddressReserve(&base, 4 * MiB, 0, 0, 0));
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                                 CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
  void* answers[] = {&start, &bytes, &type};
  OK(cuPointerGetAttributes(3, asked, answers, base));
  EXPECT(start, base);
  EXPECT(bytes, 4 * MiB);
  EXPECT(type, 0);
}
