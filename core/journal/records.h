#pragma once
// The fixed-size records of a journal. The model counts in them directly, so the file is current whenever the
// program dies. Their layout is the file format: a change needs a new journal version and a migration.
#include <array>
#include <cstdint>
#include <string_view>

#include "core/ids.h"
#include "core/libraries.h"

namespace cudawatch {

struct Dim3 {
  uint32_t x = 0, y = 0, z = 0;

  uint32_t operator[](size_t axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  bool operator==(const Dim3&) const = default;
  uint64_t volume() const { return uint64_t{x} * y * z; }
};

// What a site hands out. From `stream` on they are handles, counted but without bytes.
enum class Kind : uint32_t {
  plain,
  pitched,
  managed,
  pooled,
  virtual_memory,
  array,
  pinned,
  stream,
  event,
  graph,
  module,
  context,
};
inline constexpr std::array<std::string_view, 12> kind_names{"plain",   "pitched", "managed", "stream-ordered",
                                                             "virtual", "array",   "pinned",  "stream",
                                                             "event",   "graph",   "module",  "context"};

constexpr std::string_view name_of(Kind kind) { return kind_names[static_cast<size_t>(kind)]; }
constexpr bool is_memory(Kind kind) { return kind < Kind::stream; }
constexpr bool is_on_device(Kind kind) { return kind < Kind::pinned; }

struct DeviceLimits {
  Dim3 grid;
  Dim3 block;
  uint32_t threads_per_block = 0;
  uint32_t registers_per_block = 0;
  uint32_t shared_per_block = 0;
  uint32_t shared_per_block_opt_in = 0;
  uint32_t multiprocessors = 0;
  uint32_t compute_capability = 0;  // 90 for 9.0
};

// A context's device memory at one moment. Backing bytes are the live bytes plus the three kinds of waste.
struct Usage {
  uint64_t live_bytes = 0;
  uint64_t rounding_bytes = 0;    // between an allocation's size and the blocks it has to itself
  uint64_t part_empty_bytes = 0;  // unused in blocks that small allocations share
  uint64_t idle_pool_bytes = 0;   // reserved by stream-ordered pools and not handed out

  uint64_t waste_bytes() const { return rounding_bytes + part_empty_bytes + idle_pool_bytes; }
  uint64_t backing_bytes() const { return live_bytes + waste_bytes(); }
};

enum class ContextState : uint32_t { live, destroyed, faulted };

struct ContextRecord {
  std::array<char, 64> device_name{};  // ends in a zero
  int32_t device = 0;
  ContextState state = ContextState::live;
  uint32_t primary = 0;
  uint32_t merged = 0;  // past the cap on contexts, how many later ones of this device count here too
  DeviceLimits limits;
  uint64_t capacity_bytes = 0;  // the device's, or --memory-limit
  uint64_t created_ns = 0;
  uint64_t allocations = 0;  // of every kind of memory, pinned included
  uint64_t frees = 0;
  uint64_t failed_allocations = 0;
  uint64_t launches = 0;  // kernels that were accepted, those in replayed graphs included
  uint64_t refused_launches = 0;
  uint64_t graph_launches = 0;
  Usage now;
  Usage at_peak;  // when live bytes were highest
  Usage at_failure;
  uint64_t peak_ns = 0;
  uint64_t failure_ns = 0;  // of the first failed allocation
  uint64_t peak_number = 0;
  uint64_t peak_backing_bytes = 0;
  uint64_t pinned_bytes = 0;
  uint64_t peak_pinned_bytes = 0;
};

// One stack that hands out one kind of thing in one context.
struct SiteRecord {
  ContextId context = ContextId::none;
  StackId stack = StackId::none;
  Kind kind = Kind::plain;
  Library owner = Library::program;
  uint64_t total_count = 0;
  uint64_t total_bytes = 0;
  uint64_t live_count = 0;
  uint64_t live_bytes = 0;
  uint64_t reclaimed_count = 0;  // never freed, and taken back when the context was destroyed or reset
  uint64_t reclaimed_bytes = 0;
  // Saved at the first change after each new peak of the context, so that a peak costs nothing to record.
  uint64_t saved_peak_number = 0;
  uint64_t saved_peak_bytes = 0;
  // The growth trend. A tick is a launch or an allocation in the context.
  uint64_t high_mark = 0;
  uint64_t rises = 0;
  uint64_t first_rise_tick = 0;
  uint64_t last_rise_tick = 0;
  uint64_t longest_gap_ticks = 0;
  uint64_t second_gap_ticks = 0;
  uint64_t first_rise_launches = 0;
  uint64_t last_rise_launches = 0;
  uint64_t first_rise_ns = 0;
  uint64_t last_rise_ns = 0;

  uint64_t bytes_at_peak(const ContextRecord& of) const {
    return saved_peak_number == of.peak_number ? saved_peak_bytes : live_bytes;
  }
};

struct AllocationRecord {
  SiteId site = SiteId::none;   // none marks a free slot
  uint32_t context_serial = 0;  // tells apart contexts that share a record
  uint64_t address = 0;         // the handle, for arrays and virtual memory
  uint64_t bytes = 0;
  uint64_t time_ns = 0;
  uint64_t block = 0;        // the driver's block, or the pool; 0 if there is neither
  uint64_t block_bytes = 0;  // the size of the driver's block
};

struct KernelLimits {
  uint32_t registers = 0;
  uint32_t max_threads = 0;  // 0 if the driver would not say
  uint32_t static_shared = 0;
  uint32_t max_dynamic_shared = 0;
};

struct KernelRecord {
  ContextId context = ContextId::none;
  uint32_t reserved = 0;
  KernelLimits limits;
  uint64_t launches = 0;
  uint64_t refused = 0;
};

enum class LaunchStyle : uint32_t { plain, cooperative, extended, graph };
inline constexpr std::array<std::string_view, 4> launch_style_names{"plain", "cooperative", "extended", "graph"};

constexpr std::string_view name_of(LaunchStyle style) { return launch_style_names[static_cast<size_t>(style)]; }

struct LaunchShape {
  Dim3 grid;
  Dim3 block;
  Dim3 cluster;  // zeros if none was given
  uint32_t shared_bytes = 0;
  LaunchStyle style = LaunchStyle::plain;

  bool operator==(const LaunchShape&) const = default;
};

struct ConfigurationRecord {
  KernelId kernel = KernelId::none;
  StackId first_stack = StackId::none;
  LaunchShape shape;
  uint32_t reserved = 0;
  uint64_t launches = 0;
  uint64_t refused = 0;
};

// The highest usage in one interval.
struct Sample {
  uint64_t time_ns = 0;
  uint64_t backing_bytes = 0;
  std::array<uint64_t, owner_slots> live_by_owner{};  // indexed by Library
};

enum class Moment : uint32_t { peak, failure };

// Neighbouring blocks of the driver's, in address order; one block to a cell while they fit.
struct BlockCell {
  uint64_t bytes = 0;
  uint64_t live_bytes = 0;
  uint32_t blocks = 0;
  SiteId site = SiteId::none;  // of the largest allocation in it
};

}  // namespace cudawatch
