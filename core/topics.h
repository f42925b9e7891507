#pragma once
// The topics that are chosen outside core/rules: the library's coverage notes, a copy's sides, and the gate's budgets.
// Baselines hold their hashes, so add rows and never reword one. Those that end in _off also name a check in a message.
#include <array>
#include <string_view>
#include <utility>

namespace cudawatch::topics {

#define CUDAWATCH_TOPICS(X)                           \
  X(conditional_nodes, "conditional nodes")           \
  X(cupti, "cupti")                                   \
  X(dump, "dump")                                     \
  X(dump_profiler, "dump profiler")                   \
  X(host_frames, "host frames")                       \
  X(imported_memory, "imported memory")               \
  X(log_is_read, "log is read")                       \
  X(multi_device_launches, "multi-device launches")   \
  X(hangs, "hangs")                                   \
  X(sparse_arrays, "sparse arrays")                   \
  X(marks, "marks")                                   \
  X(old_driver, "old driver")                         \
  X(wrappers, "wrappers")                             \
  X(deep_order, "deep order")                         \
  X(guard_behind, "guard behind")                     \
  X(guard_cache_cupy, "guard cache cupy")             \
  X(guard_cache_jax, "guard cache jax")               \
  X(guard_cache_matlab, "guard cache matlab")         \
  X(guard_cache_pytorch, "guard cache pytorch")       \
  X(guard_cache_rmm, "guard cache rmm")               \
  X(guard_cache_tensorflow, "guard cache tensorflow") \
  X(guard_capture, "guard capture")                   \
  X(guard_failure, "guard failure")                   \
  X(guard_ipc, "guard ipc")                           \
  X(guard_memory, "guard memory")                     \
  X(guard_shared, "guard shared")                     \
  X(guard_support, "guard support")                   \
  X(guard_texture, "guard texture")                   \
  X(nan_behind, "nan behind")                         \
  X(nan_graph, "nan graph")                           \
  X(nan_passed_on, "nan passed on")                   \
  X(nan_reach, "nan reach")                           \
  X(nan_replaced, "nan replaced")                     \
  X(nan_signature, "nan signature")                   \
  X(nan_stopped, "nan stopped")                       \
  X(nan_types, "nan types")                           \
  X(nan_ops, "nan ops")                               \
  X(races, "races")                                   \
  X(torch_ops, "torch ops")                           \
  X(check_races_off, "--check-races")                 \
  X(poison_managed, "poison managed")                 \
  X(check_nan_off, "--check-nan")                     \
  X(guard_off, "--guard")                             \
  X(poison_off, "--poison")                           \
  X(canaries_off, "the checking of canaries")         \
  X(open_expectation, "open expectation")             \
  X(source, "source")                                 \
  X(destination, "destination")                       \
  X(max_peak, "max-peak")                             \
  X(max_leak, "max-leak")                             \
  X(baseline, "baseline")

#define X(id, topic) inline constexpr std::string_view id = topic;
CUDAWATCH_TOPICS(X)
#undef X

#define X(id, topic) std::pair{std::string_view(#id), id},
inline constexpr std::array all{CUDAWATCH_TOPICS(X)};  // each constant's name and value
#undef X

}  // namespace cudawatch::topics
