// The driver's objects, and what its files ask of each other.
#pragma once
#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tests/sim/driver/call.h"
#include "tests/sim/driver/ptx.h"
#include "tests/sim/driver/ranges.h"

namespace sim {

using Clock = std::chrono::steady_clock;
template <class T>
using Ref = std::shared_ptr<T>;

constexpr uint64_t MiB = 1 << 20;
constexpr uint64_t block_size = 2 * MiB;

// Device addresses are never dereferenced. Linux maps nothing here, with or without a sanitizer.
constexpr uint64_t first_device_address = 0x4000'0000'0000;
constexpr uint64_t device_address_count = 0x1000'0000'0000;
constexpr bool is_device_address(uint64_t address) { return address - first_device_address < device_address_count; }

// The live objects of one kind. A handle is an object's address, so handles are reused as the real ones are.
template <class T, class Handle, CUresult unknown = CUDA_ERROR_INVALID_HANDLE>
struct Registry {
  static Handle handle_of(const Ref<T>& object) { return reinterpret_cast<Handle>(object.get()); }
  Handle add(const Ref<T>& object) { return live.emplace(handle_of(object), object).first->first; }
  Handle add(T object) { return add(std::make_shared<T>(std::move(object))); }
  Ref<T> find(Handle handle) const {
    const auto found = live.find(handle);
    return found == live.end() ? nullptr : found->second;
  }
  Ref<T> at(Handle handle) const {
    Ref<T> object = find(handle);
    require(object != nullptr, unknown);
    return object;
  }
  void remove(Handle handle) { require(live.erase(handle) == 1, unknown); }
  template <class Predicate>
  void remove_if(Predicate matches) {
    std::erase_if(live, [&](const auto& entry) { return matches(*entry.second); });
  }

  std::unordered_map<Handle, Ref<T>> live;
};

struct Context;
struct Pool;
struct Stream;

struct Device {
  int number = 0;
  uint64_t total_bytes = 0;
  uint64_t other_bytes = 0;
  uint64_t own_bytes = 0;
  Ref<Context> primary;
  int primary_users = 0;
  bool faulted = false;  // and so gives this process no further context
  CUmemoryPool default_pool = nullptr;
  CUmemoryPool current_pool = nullptr;

  uint64_t free_bytes() const { return total_bytes - other_bytes - own_bytes; }
};

// Physical memory, which is charged to its device, if it has one, for as long as anything refers to it.
class Block {
 public:
  Block(Device* owner, uint64_t bytes);
  Block(const Block&) = delete;
  ~Block();
  // Host memory that holds the contents, mapped at first use.
  char* contents();
  bool is_untouched() const { return contents_ == nullptr; }

  Device* const device;
  const uint64_t size;
  const uint64_t id;
  uint64_t address = 0;  // if it has one of its own
  uint64_t pieces = 0;   // allocations that a Heap has placed in it

 private:
  char* contents_ = nullptr;
};

// Blocks that allocations share.
struct Heap {
  std::map<uint64_t, Ref<Block>> blocks;
  FreeRanges gaps;
};

enum class MemoryKind { device, array, managed, pooled, mapped, pinned, registered, graph };

struct Allocation {
  uint64_t address = 0;
  uint64_t size = 0;
  MemoryKind kind = MemoryKind::device;
  Ref<Block> block;
  Ref<Context> context;  // none for what outlives contexts
  Heap* heap = nullptr;
  Ref<Pool> pool;
  uint64_t id = 0;
  bool accessible = true;
  uint64_t admitted_devices = 0;  // of a mapping, a bit each

  bool is_on_host() const { return kind == MemoryKind::pinned || kind == MemoryKind::registered; }
};

struct Pool {
  Device* device = nullptr;  // none for a pool of pinned or managed memory
  MemoryKind kind = MemoryKind::pooled;
  Heap heap;
  uint64_t used = 0, used_high = 0, reserved = 0, reserved_high = 0, release_threshold = 0;
  bool frees_in_order = false;  // or at the call, as if the next user were made to wait
};

struct Array {
  Ref<Context> context;
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  uint64_t address = 0;
  uint64_t row_bytes = 0;
};

struct Context {
  Device* device = nullptr;
  bool alive = false;
  bool is_green = false;
  uint64_t id = 0;
  unsigned flags = 0;
  Heap small_allocations;
  Ref<Stream> legacy_stream;
  std::unordered_map<uint64_t, Ref<Stream>> thread_streams;
  // A fault stops the device at once, but the host learns of it later.
  CUresult fault = CUDA_SUCCESS;
  bool fault_known = false;
  Clock::time_point fault_time;
};

// A point in a stream's work.
struct Position {
  Ref<Stream> stream;
  uint64_t count = 0;
};

// One item in a stream. Its parts take effect in this order.
struct Work {
  Position wait_for;
  std::function<bool()> is_released;
  std::chrono::milliseconds busy{0};
  CUresult fault = CUDA_SUCCESS;
  std::function<void()> host_function;
  std::function<void()> effect;
};

struct Function;

// A CUkernel: code that belongs to no context.
struct Kernel {
  KernelCode code;
  const void* owner = nullptr;  // its library or module
  std::map<int, int> max_dynamic_shared_by_device;
  bool large_clusters = false;
  std::map<const Context*, CUfunction> functions;
};

// A CUfunction: a kernel in one context.
struct Function {
  Ref<Kernel> kernel;
  Ref<Context> context;
  std::optional<int> max_dynamic_shared;
};

// A CUlibrary, or with a context a CUmodule.
struct Library {
  Ref<Context> context;
  bool has_image = false;
  std::map<std::string, CUkernel> kernels;
};

struct Graph;

struct Node {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  Work work;
  Ref<Graph> child;
  CUDA_KERNEL_NODE_PARAMS launch{};  // its kernelParams points to `arguments`, and those into `argument_bytes`
  std::vector<char> argument_bytes;
  std::vector<void*> arguments;
  CUDA_MEM_ALLOC_NODE_PARAMS memory{};  // with no size, what it frees
  CUgraphNode original = nullptr;       // in a clone
  CUgraph body = nullptr;               // the handle of a conditional node's `child`
  std::vector<CUgraphNode> needs;
  Graph* owner = nullptr;
};

// The nodes run one at a time, in the order they were added; but a write runs as soon as it may.
struct Graph {
  std::vector<Ref<Node>> nodes;
};

struct ExecutableGraph {
  std::vector<std::pair<CUgraphNode, Work>> steps;
  std::vector<CUDA_MEM_ALLOC_NODE_PARAMS> memory;
  bool frees_on_launch = false;
};

struct Capture {
  uint64_t id = 0;
  uint64_t thread = 0;
  CUstreamCaptureMode mode{};
  bool invalidated = false;
  Ref<Graph> graph;
  std::vector<Ref<Stream>> streams;  // the one that began it comes first
};

struct Stream {
  Ref<Context> context;
  uint64_t id = 0;
  unsigned flags = 0;
  int priority = 0;
  std::deque<Work> queue;
  std::optional<Clock::time_point> busy_until;
  uint64_t submitted = 0, completed = 0;
  Ref<Capture> capture;
  std::vector<CUgraphNode> captured_last;  // what its next node will need
  CUgreenCtx green = nullptr;

  bool is_legacy() const { return context->legacy_stream.get() == this; }
  bool is_blocking() const { return (flags & CU_STREAM_NON_BLOCKING) == 0; }
};

struct Event {
  Ref<Context> context;
  Position position;
  Clock::time_point time;
  std::weak_ptr<Capture> capture;
  std::vector<CUgraphNode> captured_last;
};

// A handle from cuMemCreate.
struct Physical {
  Ref<Block> block;
  CUmemAllocationProp properties{};
  int references = 1;
};

struct Driver {
  Driver();

  std::mutex mutex;
  std::condition_variable progress;
  uint64_t last_id = 0;
  std::vector<Device> devices;
  FreeRanges addresses;
  std::map<uint64_t, Allocation> allocations;
  std::map<uint64_t, std::pair<uint64_t, uint64_t>> reservations;  // aligned address -> range taken for it
  std::vector<Ref<Stream>> busy_streams;
  std::vector<Ref<Capture>> captures;
  std::map<uint64_t, uint64_t> graph_ranges;  // end -> start
  std::map<MemoryKind, CUmemoryPool> pools_off_device;
  std::map<int, CUmemGenericAllocationHandle> exported;  // by descriptor

  Registry<Context, CUcontext, CUDA_ERROR_INVALID_CONTEXT> contexts;
  Registry<Pool, CUmemoryPool, CUDA_ERROR_INVALID_VALUE> pools;
  std::map<CUmemGenericAllocationHandle, Physical> physical;  // by the block's id
  Registry<Array, CUarray> arrays;
  Registry<Array, CUmipmappedArray> mipmaps;
  Registry<Stream, CUstream> streams;
  Registry<Event, CUevent> events;
  Registry<Library, CUlibrary> libraries;
  Registry<Library, CUmodule> modules;
  Registry<Kernel, CUkernel> kernels;
  Registry<Function, CUfunction> functions;
  Registry<Graph, CUgraph, CUDA_ERROR_INVALID_VALUE> graphs;
  Registry<Node, CUgraphNode, CUDA_ERROR_INVALID_VALUE> nodes;
  Registry<ExecutableGraph, CUgraphExec, CUDA_ERROR_INVALID_VALUE> executables;
};

// Has no destructor, so that it stays usable while a thread or the process exits.
struct Thread {
  uint64_t id;
  std::array<CUcontext, 64> contexts;
  size_t depth;
  CUstreamCaptureMode capture_mode;
  bool per_thread_stream;  // what the null stream means in the current call
  bool in_host_function;
  CUresult next_fault;
  unsigned next_busy_ms;

  CUcontext context() const { return depth == 0 ? nullptr : contexts[depth - 1]; }
};

// call.cpp
Driver& driver();
Thread& this_thread();
void notify_resource(CUpti_CallbackIdResource id, CUcontext context, CUstream stream = nullptr);

// device.cpp
Device& device_at(CUdevice number);
int device_attribute(CUdevice_attribute attribute);

// context.cpp. Fails if there is no current context, or the host knows that it has faulted.
Ref<Context> current_context();
void require_usable(Context& context);

// memory.cpp
Allocation* allocation_at(uint64_t address);
Allocation& add_allocation(Allocation allocation);
Allocation& allocate_in(Heap& heap, Device& device, uint64_t size, uint64_t growth_step, MemoryKind kind);
uint64_t allocate_on_device(uint64_t size, MemoryKind kind);
uint64_t allocate_on_host(uint64_t size, MemoryKind kind);
void release(const Allocation& allocation);
void drop_block(Heap& heap, uint64_t address);

// copies.cpp. Up to `size` bytes, ending early where a block does.
std::span<char> contents_at(uint64_t address, uint64_t size);

// pools.cpp
void free_pooled(const Allocation& allocation);
void trim_pools_to_thresholds();

// work.cpp
Ref<Stream> make_stream(const Ref<Context>& context, unsigned flags);
Ref<Stream> stream_at(CUstream handle);
void submit(const Ref<Stream>& stream, Work work, CUgraphNodeType type);
Position end_of(const Ref<Stream>& stream);
bool is_reached(const Position& position);
void wait_for(const Position& position);
void drain(const Context& context);
void raise_fault(Context& context, CUresult fault);
void report_fault(Context& context);

// streams.cpp
std::function<void()> value_write(CUdeviceptr address, uint32_t value);

// error_log.cpp
void log_failure(const char* call, const Failure& failure);

// core_dump.cpp
void dump_core_if_enabled();

// device_code.cpp. What a launch does to memory, if it is cudawatch's own, or follows simulate_next_access().
std::function<void()> own_kernel_effect(const Function& function, void** arguments);
std::function<void()> announced_effect(const Function& function);

// capture.cpp
void forbid_during_capture();
void forbid_if_capturing(const Stream& stream);
void forbid_legacy_stream_during_capture(const Stream& stream);
void add_to_capture(Stream& stream, const Ref<Node>& node);
void abandon_captures(const Context& context);

// modules.cpp. Takes a CUfunction or a CUkernel.
Ref<Function> function_to_launch(CUfunction handle, const Ref<Context>& context);
int function_attribute(const Function& function, CUfunction_attribute attribute);
const char* kernel_name(const void* handle);

// graphs.cpp
CUgraphNode add_node(Graph& graph, const Ref<Node>& node, std::span<const CUgraphNode> needs);
void forget_graph(const Ref<Graph>& graph);
uint64_t capture_allocation(Stream& stream, uint64_t size);
void capture_free(Stream& stream, uint64_t address);

// launch.cpp
int threads_that_fit_registers(const KernelCode& code);
Ref<Node> make_kernel_node(const CUDA_KERNEL_NODE_PARAMS& launch);

}  // namespace sim
