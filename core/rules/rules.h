#pragma once
// The rules that run inside the program. Each is a function from facts to a finding.
#include <optional>
#include <span>

#include "core/finding.h"
#include "core/model/arguments.h"
#include "core/model/suspects.h"
#include "core/rules/failed_call.h"
#include "core/rules/rerun.h"
#include "core/rules/state_rules.h"

namespace cudawatch::rules {

// ---- launch.cpp ----

struct LaunchFacts {
  std::string symbol;
  LaunchShape shape;
  StackId stack = StackId::none;
  DeviceLimits device;
  KernelLimits kernel;
  uint32_t resident_blocks = 0;     // how many fit at once, for a cooperative launch; 0 if unknown
  uint32_t max_cluster_blocks = 0;  // 0 if unknown
};

// Why the driver refused a launch. Empty if no limit explains it.
std::optional<Finding> refused_launch(const LaunchFacts& launch, int code);
std::optional<Finding> over_max_grid(const LaunchFacts& launch, const Dim3& max_grid);
bool means_no_image(int code);

// In the order it can come to be known.
enum class ErrorHandling { unknown, returned, unread, unread_and_copied, read };
Finding with_error_handling(Finding finding, ErrorHandling handling);

// ---- kernel_fault.cpp ----

struct FailedAllocation {
  uint64_t bytes = 0;
  StackId stack = StackId::none;
};

struct Fault {
  enum class SeenBy { program, our_wait, exit_check, core_dump };

  FailedCall call;
  SeenBy seen_by = SeenBy::program;
  Suspects suspects;
  Rerun rerun;
  std::optional<FailedAllocation> failed_allocation;
};

Finding kernel_fault(const Fault& fault, const Memory& memory, const StackTable& stacks, const IsHostMemory& is_host);

// For a misalignment: says so if the alignment in the finding's details is less than CUDA promises.
void note_guard_alignment(Finding& finding);

// A write into the slack beside a guarded buffer. `launches` were given the buffer and ran at the time; there may be
// none.
Finding broken_canary(std::span<const Launch> launches, const Buffer& buffer, const Rerun& rerun, const Memory& memory,
                      const StackTable& stacks);

// ---- device_use.cpp, capacity.cpp, out_of_memory.cpp ----

struct DeviceUse {
  int device = 0;
  uint64_t total_bytes = 0;
  uint64_t free_bytes = 0;
  bool limited = false;  // the two above are --memory-limit's
  // From NVML, when it can tell this process from the others.
  std::optional<uint64_t> own_bytes;
  std::optional<uint64_t> others_bytes;
  uint64_t other_processes = 0;
  MemoryBreakdown breakdown;
};

Finding capacity(const DeviceUse& use, uint64_t request, StackId stack, const StackTable& stacks);

// Only what tells one out-of-memory finding from another.
Finding out_of_memory_key(Kind kind, StackId stack);
Finding out_of_memory(const FailedCall& call, Kind kind, uint64_t request, const DeviceUse& use,
                      const StackTable& stacks);

// Names the allocation that came next, so that a report can tell from source lines whether it was a retry.
Finding with_next_allocation(Finding out_of_memory, StackId next);

std::optional<Finding> size_overflow(const FailedCall& call, uint64_t request);

// ---- fragmentation.cpp ----

enum class When { peak, failure, exit };

bool is_wasteful(const Usage& usage);

// Whether the memory that was wasted would have let a request through.
bool waste_explains(const DeviceUse& use, uint64_t request);

Finding fragmentation(When when, const Usage& usage, const BlockLayout& layout, StackId fallback,
                      const OriginOf& origin);

// ---- pointers.cpp, use_after_free.cpp ----

struct BadFree {
  FailedCall call;
  uint64_t pointer = 0;
  bool on_host = false;
  bool is_host_memory = false;
};

// Empty if the pointer was fine and the call failed for another reason.
std::optional<Finding> invalid_free(const BadFree& free, const Memory& memory);

struct Transfer {
  std::string_view api;
  std::string_view role;  // "destination" or "source"
  uint64_t pointer = 0;
  uint64_t bytes = 0;          // from the pointer to the last byte touched
  uint32_t element_bytes = 1;  // what a memset's count is in
  StackId stack = StackId::none;
};

Finding copy_out_of_bounds(const Transfer& transfer, const Buffer& buffer);
Finding copy_after_free(const Transfer& transfer, const Buffer& buffer);

struct FreedPointer {
  size_t index = 0;
  bool whole_argument = true;
  uint64_t pointer = 0;
  Buffer buffer;
  bool other_stream = false;  // freed in stream order, and not on the launch's stream
};

// Empty where the pointer has an innocent reading. `graph_stack` is that of the replay, if the launch is in a graph.
std::optional<Finding> launch_after_free(const Launch& launch, const FreedPointer& freed,
                                         std::optional<StackId> graph_stack, const Memory& memory,
                                         const StackTable& stacks);

// ---- misuse.cpp ----

// `cause` is where the context was created or, for a destroyed one, destroyed.
Finding no_context(const FailedCall& call, StackId cause);
Finding fork_after_init(const FailedCall& call, std::string_view first_api, StackId first_call);
Finding capture_conflict(const FailedCall& call, StackId capture, bool same_thread);

// ---- api_error.cpp ----

bool is_expected_probe(std::string_view api, int code);

// Getters and queries, which fail harmlessly without a context or after a fork.
bool is_query(std::string_view api);

Finding api_error(const FailedCall& call, const Origin& origin);

// ---- non_finite.cpp ----

struct NonFinite {
  uint64_t launch_number = 0;  // of this kernel, from 1
  Argument argument;
  std::string_view element_type;
  uint64_t element = 0;
  uint64_t new_nans = 0;
  uint64_t new_infinities = 0;
  // What the kernel's arguments held before it ran, by argument number.
  std::optional<size_t> earlier_nan;
  std::optional<size_t> earlier_infinity;
  std::optional<Argument> earlier_poison;
};

Finding non_finite(const Launch& launch, const NonFinite& found);

// For several launches that had the buffer at the time. `found` is about the first.
Finding non_finite_among(std::span<const Launch> launches, const NonFinite& found, const Rerun& rerun);

}  // namespace cudawatch::rules
