// The calls that nvcc's generated code makes to register kernels and to launch them.
#include <cupti_runtime_cbid.h>

#include <map>
#include <mutex>

#include "tests/sim/runtime/call.h"

namespace cudart {
namespace {

struct Image {
  const void* fat_binary;
  CUlibrary library = nullptr;
};

struct Registered {
  Image* image;
  const char* name;
  CUkernel kernel = nullptr;
};

struct Kernels {
  std::mutex mutex;
  std::map<const void*, Registered> by_stub;
};

// Made at first use and never destroyed, since registering and unregistering happen outside main. Not on the heap,
// where unloading a plugin would leak it.
Kernels& kernels() {
  alignas(Kernels) static char storage[sizeof(Kernels)];
  static auto* const all = new (storage) Kernels;
  return *all;
}

// What <<<...>>> gave. Evaluating one launch's arguments may make another, so these nest.
thread_local std::array<cudaLaunchKernel_v7000_params, 8> configurations;
thread_local size_t configuration_count;

}  // namespace

CUresult load_kernel(const void* function, CUkernel& kernel) {
  const std::lock_guard lock(kernels().mutex);
  const auto found = kernels().by_stub.find(function);
  kernel = static_cast<CUkernel>(const_cast<void*>(function));
  if (found == kernels().by_stub.end()) return CUDA_SUCCESS;
  Registered& registered = found->second;
  Image& image = *registered.image;
  CUresult result = CUDA_SUCCESS;
  if (!image.library) {
    result = DRIVER(cuLibraryLoadData)(&image.library, image.fat_binary, nullptr, nullptr, 0, nullptr, nullptr, 0);
  }
  if (!result && !registered.kernel) {
    result = DRIVER(cuLibraryGetKernel)(&registered.kernel, image.library, registered.name);
  }
  kernel = registered.kernel;
  return result;
}

CUkernel kernel_of(const void* function) {
  if (is_shut_out()) return nullptr;
  const std::lock_guard lock(kernels().mutex);
  const auto found = kernels().by_stub.find(function);
  return found == kernels().by_stub.end() ? nullptr : found->second.kernel;
}

CUresult serve(const cudaGetFuncBySymbol_v11000_params& p) {
  CUkernel kernel = nullptr;
  if (const CUresult failed = load_kernel(p.symbolPtr, kernel)) return failed;
  return DRIVER(cuKernelGetFunction)(p.functionPtr, kernel);
}

CUresult serve(const cudaLaunchKernel_v7000_params&);

// CUPTI reports a <<<...>>> launch as cudaLaunchKernel.
static CUresult launch(const cudaLaunchKernel_v7000_params& parameters, bool per_thread_stream) {
  const sim::EntryPoint point{per_thread_stream ? "cudaLaunchKernel_ptsz" : "cudaLaunchKernel",
                              per_thread_stream ? CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_ptsz_v7000
                                                : CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000,
                              per_thread_stream, false, [](const void* given) {
                                return serve(*static_cast<const cudaLaunchKernel_v7000_params*>(given));
                              }};
  return call(point, &parameters, kernel_of(parameters.func));
}

ENTRY Image* __cudaRegisterFatBinary(const void* fat_binary) { return new Image{fat_binary}; }
ENTRY void __cudaRegisterFatBinaryEnd(Image*) {}
ENTRY char __cudaInitModule(Image*) { return 1; }
// Device variables are not simulated.
ENTRY void __cudaRegisterVar(Image*, char*, char*, const char*, int, size_t, int, int) {}

ENTRY void __cudaRegisterFunction(Image* image, const void* stub, char*, const char* name, int, uint3*, uint3*, dim3*,
                                  dim3*, int*) {
  const std::lock_guard lock(kernels().mutex);
  kernels().by_stub[stub] = {image, name};
}

ENTRY void __cudaUnregisterFatBinary(Image* image) {
  // After a fork the lock may be held for ever, and at exit other threads may still be launching.
  if (is_shut_out()) return;
  const std::lock_guard lock(kernels().mutex);
  std::erase_if(kernels().by_stub, [&](const auto& entry) { return entry.second.image == image; });
  if (image->library) DRIVER(cuLibraryUnload)(image->library);
  delete image;
}

ENTRY unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  configurations.at(configuration_count++) = {nullptr, grid, block, nullptr, shared, stream};
  return 0;
}

ENTRY cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
  if (configuration_count == 0) return cudaErrorMissingConfiguration;
  const cudaLaunchKernel_v7000_params& configuration = configurations[--configuration_count];
  *grid = configuration.gridDim;
  *block = configuration.blockDim;
  *shared = configuration.sharedMem;
  *stream = configuration.stream;
  return cudaSuccess;
}

// The handle is the runtime's own, not a CUkernel: the library is loaded only by the launch.
ENTRY cudaError_t __cudaGetKernel(const void** handle, const void* stub) {
  CUkernel loaded = nullptr;
  if (!is_shut_out()) load_kernel(stub, loaded);
  *handle = stub;
  return cudaSuccess;
}

ENTRY CUresult __cudaLaunchKernel(const void* handle, dim3 grid, dim3 block, void** arguments, size_t shared,
                                  cudaStream_t stream) {
  return launch({handle, grid, block, arguments, shared, stream}, false);
}

ENTRY CUresult __cudaLaunchKernel_ptsz(const void* handle, dim3 grid, dim3 block, void** arguments, size_t shared,
                                       cudaStream_t stream) {
  return launch({handle, grid, block, arguments, shared, stream}, true);
}

}  // namespace cudart
