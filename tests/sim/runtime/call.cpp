// Finding the driver, devices and their contexts, and each thread's last error.
#include "tests/sim/runtime/call.h"

#include <cupti_runtime_cbid.h>

#include <mutex>
#include <utility>

namespace cudart {
namespace {

thread_local bool per_thread_stream;
thread_local int chosen_device;
thread_local CUresult last_error;

struct Connection {
  decltype(&cuGetProcAddress) get_address = nullptr;
  sim::Bridge* bridge = nullptr;
  CUresult status = static_cast<CUresult>(cudaErrorInsufficientDriver);
};

std::atomic<sim::Bridge*> started;

Connection connect() {
  Connection connection;
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  void* found = library ? dlsym(library, "cuGetProcAddress_v2") : nullptr;
  if (!found) return connection;
  // As the real runtime does, it asks that function for itself.
  reinterpret_cast<decltype(&cuGetProcAddress)>(found)("cuGetProcAddress", &found, 12000, 0, nullptr);
  connection.get_address = reinterpret_cast<decltype(&cuGetProcAddress)>(found);
  const void* table = nullptr;
  const CUuuid any{};
  connection.get_address("cuGetExportTable", &found, 3000, 0, nullptr);
  reinterpret_cast<decltype(&cuGetExportTable)>(found)(&table, &any);
  connection.bridge = static_cast<sim::Bridge*>(const_cast<void*>(table));
  // The real runtime asks for all its entry points now; the rest wait until they are needed.
  connection.get_address("cuLaunchKernel", &found, CUDA_VERSION, 0, nullptr);
  connection.get_address("cuInit", &found, 2000, 0, nullptr);
  connection.status = reinterpret_cast<decltype(&cuInit)>(found)(0);
  started = connection.bridge;
  return connection;
}

const Connection& connection() {
  static const Connection made = connect();
  return made;
}

struct Primary {
  std::mutex starting;
  std::atomic<CUcontext> handle;
  std::atomic<bool> active;
};
std::array<Primary, sim::max_devices> primaries;

CUresult retain(int device) {
  Primary& primary = primaries[device];
  if (primary.active) return CUDA_SUCCESS;
  const std::lock_guard lock(primary.starting);
  if (primary.active) return CUDA_SUCCESS;
  CUcontext context = nullptr;
  if (const CUresult failed = DRIVER(cuDevicePrimaryCtxRetain)(&context, device)) return failed;
  primary.handle = context;
  primary.active = true;
  return CUDA_SUCCESS;
}

CUresult select(int device) {
  if (const CUresult failed = retain(device)) return failed;
  chosen_device = device;
  return DRIVER(cuCtxSetCurrent)(primaries[device].handle);
}

CUresult run(const sim::EntryPoint& point, const void* parameters) {
  per_thread_stream = point.per_thread_stream;
  const bool reads_error = point.callback_id == CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020 ||
                           point.callback_id == CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020;
  if (reads_error || !point.returns_status) return point.run(parameters);
  CUresult result = connection().status ? connection().status : connection().bridge->refusal();
  if (!result && !point.bare) result = bind_context();
  if (!result) result = point.run(parameters);
  if (result && result != CUDA_ERROR_NOT_READY) last_error = result;
  return result;
}

}  // namespace

void* DriverFunction::get(const char* name) {
  std::atomic<void*>& cached = by_stream_kind[per_thread_stream];
  void* address = cached.load(std::memory_order_acquire);
  if (address) return address;
  const auto flags =
      per_thread_stream ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
  connection().get_address(name, &address, CUDA_VERSION, flags, nullptr);
  cached.store(address, std::memory_order_release);
  return address;
}

CUresult call(const sim::EntryPoint& point, const void* parameters, const void* kernel) {
  if (!connection().bridge) return run(point, parameters);
  return connection().bridge->traced(CUPTI_CB_DOMAIN_RUNTIME_API, point, parameters, kernel, run);
}

bool is_shut_out() { return started && started.load()->refusal() != CUDA_SUCCESS; }

CUresult bind_context() {
  CUcontext context = nullptr;
  if (const CUresult failed = DRIVER(cuCtxGetCurrent)(&context)) return failed;
  if (!context) return select(chosen_device);
  // A primary context that was reset starts again at the next call.
  for (int device = 0; device < sim::max_devices; ++device) {
    if (primaries[device].handle == context) return retain(device);
  }
  return CUDA_SUCCESS;
}

CUdevice current_device() {
  CUcontext context = nullptr;
  CUdevice device = chosen_device;
  DRIVER(cuCtxGetCurrent)(&context);
  // At this version, the name stands for the form that takes a context.
  static DriverFunction get_device;
  if (context) reinterpret_cast<decltype(&cuCtxGetDevice_v2)>(get_device.get("cuCtxGetDevice"))(&device, context);
  return device;
}

CUresult serve_bare(const cudaGetLastError_v3020_params&) { return std::exchange(last_error, CUDA_SUCCESS); }
CUresult serve_bare(const cudaPeekAtLastError_v3020_params&) { return last_error; }

CUresult serve_bare(const cudaGetDevice_v3020_params& p) {
  *p.device = current_device();
  return CUDA_SUCCESS;
}

CUresult serve_bare(const cudaSetDevice_v3020_params& p) {
  if (p.device < 0 || p.device >= connection().bridge->device_count()) return CUDA_ERROR_INVALID_DEVICE;
  return select(p.device);
}

CUresult serve_bare(const cudaDeviceReset_v3020_params&) {
  const CUdevice device = current_device();
  const std::lock_guard lock(primaries[device].starting);
  primaries[device].active = false;
  return DRIVER(cuDevicePrimaryCtxReset)(device);
}

CUresult serve(const cudaDeviceSynchronize_v3020_params&) {
  static DriverFunction synchronize;
  return reinterpret_cast<decltype(&cuCtxSynchronize_v2)>(synchronize.get("cuCtxSynchronize"))(nullptr);
}

CUresult serve(const cudaDeviceSetLimit_v3020_params& p) {
  return DRIVER(cuCtxSetLimit)(static_cast<CUlimit>(p.limit), p.value);
}

CUresult serve_bare(const cudaDeviceGetAttribute_v5000_params& p) {
  return DRIVER(cuDeviceGetAttribute)(p.value, static_cast<CUdevice_attribute>(p.attr), p.device);
}

CUresult serve_bare(const cudaGetDeviceProperties_v12000_params& p) {
  const auto attribute = [&](int which) {
    int value = 0;
    DRIVER(cuDeviceGetAttribute)(&value, static_cast<CUdevice_attribute>(which), p.device);
    return value;
  };
  cudaDeviceProp& device = *p.prop = {};
  device.major = attribute(cudaDevAttrComputeCapabilityMajor);
  device.minor = attribute(cudaDevAttrComputeCapabilityMinor);
  device.multiProcessorCount = attribute(cudaDevAttrMultiProcessorCount);
  device.warpSize = attribute(cudaDevAttrWarpSize);
  device.maxThreadsPerBlock = attribute(cudaDevAttrMaxThreadsPerBlock);
  device.regsPerBlock = attribute(cudaDevAttrMaxRegistersPerBlock);
  device.sharedMemPerBlock = attribute(cudaDevAttrMaxSharedMemoryPerBlock);
  device.sharedMemPerBlockOptin = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  for (int axis = 0; axis < 3; ++axis) {
    device.maxThreadsDim[axis] = attribute(cudaDevAttrMaxBlockDimX + axis);
    device.maxGridSize[axis] = attribute(cudaDevAttrMaxGridDimX + axis);
  }
  DRIVER(cuDeviceGetName)(device.name, sizeof device.name, p.device);
  return DRIVER(cuDeviceTotalMem)(&device.totalGlobalMem, p.device);
}

// For the calls that return something other than a status, which CUPTI's subscriber then does not get.
static void announce(const char* name, CUpti_CallbackId id, const void* parameters) {
  call({name, id, false, true, [](const void*) { return CUDA_SUCCESS; }, false}, parameters, nullptr);
}

}  // namespace cudart

ENTRY const char* cudaGetErrorName(cudaError_t error) {
  cudart::announce("cudaGetErrorName", CUPTI_RUNTIME_TRACE_CBID_cudaGetErrorName_v6050, &error);
  const char* name = cudart::error_name(error);
  return name ? name : "unrecognized error code";
}

ENTRY const char* cudaGetErrorString(cudaError_t error) {
  cudart::announce("cudaGetErrorString", CUPTI_RUNTIME_TRACE_CBID_cudaGetErrorString_v3020, &error);
  const char* name = cudart::error_name(error);
  return name ? name : "unrecognized error code";
}

ENTRY cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind f) {
  const cudaCreateChannelDesc_v3020_params parameters{x, y, z, w, f};
  cudart::announce("cudaCreateChannelDesc", CUPTI_RUNTIME_TRACE_CBID_cudaCreateChannelDesc_v3020, &parameters);
  return {x, y, z, w, f};
}
