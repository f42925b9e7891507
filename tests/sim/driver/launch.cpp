// Launches: the limits they must keep, and the arguments they carry.
#include <cstring>

#include "tests/sim/driver/state.h"

namespace sim {
namespace {

using Launch = CUDA_KERNEL_NODE_PARAMS;

struct Style {
  bool cooperative = false;
  std::array<unsigned, 3> cluster{1, 1, 1};
};

constexpr int warp = 32;

// Each quarter of a multiprocessor has its own registers, given to a warp in steps of 256.
int warps_that_fit_registers(const KernelCode& code) {
  const int quarter = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR) / 4;
  return 4 * (quarter / static_cast<int>(round_up(code.registers * warp, 256)));
}

int resident_blocks(const Function& function, int threads, size_t dynamic_shared) {
  require(threads > 0);
  const KernelCode& code = function.kernel->code;
  const int warps = std::min(warps_that_fit_registers(code),
                             device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / warp);
  const size_t shared =
      code.static_shared + dynamic_shared + device_attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
  return std::min(
      {device_attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR), warps / ((threads + warp - 1) / warp),
       static_cast<int>(device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / shared)});
}

void check_limits(const Function& function, const Launch& launch, const Style& style) {
  const std::array grid{launch.gridDimX, launch.gridDimY, launch.gridDimZ};
  const std::array block{launch.blockDimX, launch.blockDimY, launch.blockDimZ};
  const auto limit = [](int attribute) -> unsigned { return device_attribute(CUdevice_attribute(attribute)); };
  for (int axis = 0; axis < 3; ++axis) {
    require(grid[axis] > 0 && grid[axis] <= limit(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis));
    require(block[axis] > 0 && block[axis] <= limit(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis));
    require(style.cluster[axis] > 0 && grid[axis] % style.cluster[axis] == 0, CUDA_ERROR_INVALID_CLUSTER_SIZE);
  }
  const KernelCode& code = function.kernel->code;
  const auto threads = static_cast<int>(block[0] * block[1] * block[2]);
  require(threads <= device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  require(code.launch_bound == 0 || threads <= code.launch_bound);
  require(threads <= threads_that_fit_registers(code), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  const unsigned most_shared = function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  require(launch.sharedMemBytes <= most_shared);
  const unsigned largest_cluster = function.kernel->large_clusters ? 16 : 8;
  require(style.cluster[0] * style.cluster[1] * style.cluster[2] <= largest_cluster, CUDA_ERROR_INVALID_CLUSTER_SIZE);
  if (style.cooperative) {
    const uint64_t resident =
        resident_blocks(function, threads, launch.sharedMemBytes) * limit(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    require(uint64_t{grid[0]} * grid[1] * grid[2] <= resident, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  }
  require(code.parameters.empty() || (launch.kernelParams != nullptr) != (launch.extra != nullptr));
}

// What simulate_next_launch() and simulate_next_access() asked for.
Work next_kernel(const Function& function, const Launch& launch) {
  if (auto effect = own_kernel_effect(function, launch.kernelParams)) return {.effect = std::move(effect)};
  Thread& thread = this_thread();
  return {.busy = std::chrono::milliseconds(std::exchange(thread.next_busy_ms, 0)),
          .fault = std::exchange(thread.next_fault, CUDA_SUCCESS),
          .effect = announced_effect(function)};
}

const char* packed_arguments(void** extra) {
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) return static_cast<const char*>(extra[1]);
  }
  throw Failure{CUDA_ERROR_INVALID_VALUE};
}

Ref<Node> node_for(const Ref<Function>& function, const Launch& launch) {
  auto node = std::make_shared<Node>(
      Node{.type = CU_GRAPH_NODE_TYPE_KERNEL, .work = next_kernel(*function, launch), .launch = launch});
  const std::vector<Parameter>& parameters = function->kernel->code.parameters;
  if (!parameters.empty()) node->argument_bytes.resize(parameters.back().offset + parameters.back().size);
  for (size_t i = 0; i < parameters.size(); ++i) {
    const auto [offset, size] = parameters[i];
    const void* value = launch.kernelParams ? launch.kernelParams[i] : packed_arguments(launch.extra) + offset;
    node->arguments.push_back(std::memcpy(&node->argument_bytes[offset], value, size));
  }
  node->launch.func = driver().functions.handle_of(function);
  node->launch.kern = driver().kernels.handle_of(function->kernel);
  node->launch.ctx = driver().contexts.handle_of(function->context);
  node->launch.kernelParams = node->arguments.data();
  node->launch.extra = nullptr;
  return node;
}

// The driver copies the arguments with no check, so a list that is too short crashes it.
void read_arguments(const Function& function, void** arguments) {
  for (size_t i = 0; arguments != nullptr && i < function.kernel->code.parameters.size(); ++i) {
    [[maybe_unused]] const char first = *static_cast<const volatile char*>(arguments[i]);
  }
}

template <class Shape>
void launch_kernel(CUfunction handle, const Shape& s, void** arguments, void** extra, const Style& style) {
  const Launch launch{handle,      s.gridDimX,  s.gridDimY,       s.gridDimZ, s.blockDimX,
                      s.blockDimY, s.blockDimZ, s.sharedMemBytes, arguments,  extra};
  const Ref<Stream> stream = stream_at(s.hStream);
  const Ref<Function> function = function_to_launch(handle, stream->context);
  check_limits(*function, launch, style);
  read_arguments(*function, arguments);
  if (stream->capture) return add_to_capture(*stream, node_for(function, launch));
  submit(stream, next_kernel(*function, launch), CU_GRAPH_NODE_TYPE_KERNEL);
}

}  // namespace

int threads_that_fit_registers(const KernelCode& code) { return warps_that_fit_registers(code) * warp; }

Ref<Node> make_kernel_node(const Launch& launch) {
  CUfunction handle = launch.func ? launch.func : reinterpret_cast<CUfunction>(launch.kern);
  const Ref<Function> function = function_to_launch(handle, current_context());
  check_limits(*function, launch, {});
  return node_for(function, launch);
}

void serve(const cuLaunchKernel_params& p) { launch_kernel(p.f, p, p.kernelParams, p.extra, {}); }
void serve(const cuLaunchCooperativeKernel_params& p) { launch_kernel(p.f, p, p.kernelParams, nullptr, {true}); }

void serve(const cuLaunchKernelEx_params& p) {
  const CUlaunchConfig& config = out(p.config);
  Style style;
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    const auto& cluster = attribute.value.clusterDim;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) style.cooperative = attribute.value.cooperative != 0;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) style.cluster = {cluster.x, cluster.y, cluster.z};
  }
  launch_kernel(p.f, config, p.kernelParams, p.extra, style);
}

void serve(const cuOccupancyMaxActiveBlocksPerMultiprocessor_params& p) {
  out(p.numBlocks) = resident_blocks(*function_to_launch(p.func, current_context()), p.blockSize, p.dynamicSMemSize);
}

void serve(const cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags_params& p) {
  serve(cuOccupancyMaxActiveBlocksPerMultiprocessor_params{p.numBlocks, p.func, p.blockSize, p.dynamicSMemSize});
}

}  // namespace sim

SIM_EXPORT void simulator_next_launch(int error, unsigned busy_ms) {
  sim::this_thread().next_fault = static_cast<CUresult>(error);
  sim::this_thread().next_busy_ms = busy_ms;
}
