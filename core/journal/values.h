#pragma once
// What records are made of. An enum may gain values at its end. A struct here lies in the middle of a record, so it
// can never grow: add the field to the record.
#include <array>
#include <cstdint>
#include <string_view>

#include "core/enum_names.h"

namespace cudawatch {

struct Dim3 {
  uint32_t x = 0, y = 0, z = 0;

  uint32_t operator[](size_t axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  bool operator==(const Dim3&) const = default;
  uint64_t volume() const { return uint64_t{x} * y * z; }
};

// What a site hands out.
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
  graph_memory,
  registered,
  tensor,  // anything that a pool hands out from memory that it has taken already
};

enum class Residence { device, host, pool, handle };  // handles are counted, but have no bytes

struct KindInfo {
  std::string_view name;
  Residence residence;
};

inline constexpr auto all_kinds = std::to_array<KindInfo>({
    {"plain", Residence::device},
    {"pitched", Residence::device},
    {"managed", Residence::device},
    {"stream-ordered", Residence::device},
    {"virtual", Residence::device},
    {"array", Residence::device},
    {"pinned", Residence::host},
    {"stream", Residence::handle},
    {"event", Residence::handle},
    {"graph", Residence::handle},
    {"module", Residence::handle},
    {"context", Residence::handle},
    {"graph-allocated", Residence::device},
    {"registered", Residence::host},
    {"tensor", Residence::pool},
});

constexpr bool is_known(Kind kind) { return static_cast<size_t>(kind) < all_kinds.size(); }
constexpr KindInfo info_of(Kind kind) {
  return is_known(kind) ? all_kinds[static_cast<size_t>(kind)] : KindInfo{"unknown", Residence::handle};
}
constexpr std::string_view name_of(Kind kind) { return info_of(kind).name; }
constexpr bool is_memory(Kind kind) { return info_of(kind).residence != Residence::handle; }
constexpr bool is_on_host(Kind kind) { return info_of(kind).residence == Residence::host; }
constexpr bool is_on_device(Kind kind) { return info_of(kind).residence == Residence::device; }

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

struct KernelLimits {
  uint32_t registers = 0;
  uint32_t max_threads = 0;  // 0 if the driver would not say
  uint32_t static_shared = 0;
  uint32_t max_dynamic_shared = 0;
};

enum class LaunchStyle : uint32_t { plain, cooperative, extended, graph };
inline constexpr std::array<std::string_view, 4> launch_style_names{"plain", "cooperative", "extended", "graph"};

constexpr std::string_view name_of(LaunchStyle style) { return name_in(launch_style_names, style); }

struct LaunchShape {
  Dim3 grid;
  Dim3 block;
  Dim3 cluster;  // zeros if none was given
  uint32_t shared_bytes = 0;
  LaunchStyle style = LaunchStyle::plain;

  bool operator==(const LaunchShape&) const = default;
};

// What a stream can be told to wait for, besides work that this process has put in another.
enum class Obstacle : uint32_t { none, host_callback, value, foreign_event, semaphore };
inline constexpr std::array<std::string_view, 5> obstacle_names{"", "a host callback", "a value in memory",
                                                                "another process's event", "an external semaphore"};

constexpr std::string_view name_of(Obstacle obstacle) { return name_in(obstacle_names, obstacle); }

// A stream is `queued` behind another one, and `unknown` if it has work with no progress mark.
enum class StreamState : uint32_t { idle, running, queued, unknown };
inline constexpr std::array<std::string_view, 4> stream_state_names{"idle", "running", "queued", "unknown"};

constexpr std::string_view name_of(StreamState state) { return name_in(stream_state_names, state); }

using ShortText = std::array<char, 48>;  // ends in a zero, unless it was read while being written

constexpr std::string_view text_in(const ShortText& characters) {
  const std::string_view all(characters.data(), characters.size());
  return all.substr(0, all.find('\0'));
}

enum class Moment : uint32_t { peak, failure };

static_assert(sizeof(DeviceLimits) == 48 && sizeof(Usage) == 32 && sizeof(KernelLimits) == 16 &&
                  sizeof(LaunchShape) == 44,
              "journals that users have kept hold these sizes");

}  // namespace cudawatch
