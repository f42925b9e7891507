#pragma once
// What a call of the program's means. A decoder fills in an event from the call's arguments, and track/ then adds what
// those refer to. Pointers named `created` are where the driver will put its answer.
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "core/model/memory.h"
#include "core/model/stream_log.h"
#include "shim/platform/cuda.h"

namespace cudawatch {

struct LiveContext;
struct Op;
struct StreamRef;

namespace event {

// ---- Every call ----

// One that is wrapped for another reason than its meaning.
struct Other {};

// One that takes or uses memory in a way that is not followed.
struct Unfollowed {
  std::string_view topic;
  std::string_view consequence;
};

// The program is going to read the driver's error log.
struct ReadLog {};

// Follows the call's own event, if it has one.
struct Return {};

// Follows that, if the call failed and nothing has explained it yet.
struct Failure {
  bool is_final = false;  // it is no expected probe, and no runtime call above it may yet try again
};

struct RefusedCopy;

// A runtime call failed, and no driver call under it explained why.
struct RuntimeFailure {
  std::optional<LaunchShape> launch;  // one that never reached the driver
  const char* symbol = nullptr;
  uint64_t freed = 0;
  const RefusedCopy* copy = nullptr;
};

// cudaGetLastError has given the program an error.
struct ReadError {};

// ---- Contexts ----

struct CreateContext {
  const CUcontext* created;
  CUdevice device;
};
struct RetainPrimaryContext : CreateContext {};
struct ReleasePrimaryContext {
  CUdevice device;
};
struct ResetPrimaryContext {
  CUdevice device;
};
struct DestroyContext {
  CUcontext handle;
};
struct DestroyGreenContext {
  CUgreenCtx handle;
};
struct AttachContext {};
struct DetachContext {
  CUcontext handle;
};

// These four follow from the events above, and go to the parts' on().
struct ContextOpened {
  LiveContext& context;
  bool is_wrapped;
  StackId stack;  // none if it was created unseen
};
// Unless it is already gone, the context is current.
struct ContextClosing {
  LiveContext& context;
  bool already_gone;
  bool owns_memory;  // a green context does not
};
struct ContextClosed {
  LiveContext& context;
  bool owns_memory;
  StackId stack;
  ContextEnd how = ContextEnd::destroy;
};
// The program is exiting, and the driver still works. The context is current.
struct Exiting {
  LiveContext& context;
};

// ---- Handles ----

struct CreateHandle {
  Kind kind;
  const void* created;
};
struct RetainHandle {
  const CUmemGenericAllocationHandle* retained;
};
struct ReleaseHandle {
  uint64_t handle;
};
struct UnloadCode : ReleaseHandle {};
struct LoadLibrary {
  const CUlibrary* created;
};
struct LookUpKernel {
  const char* name;
  std::span<const CUkernel> found;  // if it gives those, and not a CUfunction
};

// ---- Memory ----

struct Allocate {
  Kind kind;
  void* created;  // an address or a handle
  uint64_t bytes;
  std::optional<CUstream> stream;  // for a stream-ordered one
  CUmemoryPool pool = nullptr;     // if the call names one
  std::optional<CUdevice> device;  // the same
  bool is_handle = false;
  // For a pitched one, whose `bytes` assumes the usual pitch.
  size_t* pitch = nullptr;
  uint64_t row_bytes = 0;
  uint64_t rows = 0;

  bool is_tracked = true;
  bool names_pool = false;
  bool is_guarded = false;                     // --guard made it in the driver's place
  std::unique_lock<std::mutex> until_counted;  // --memory-limit's
  // After it has succeeded.
  LiveContext* context = nullptr;
  Context* counted_in = nullptr;
  NewAllocation made;
  UsageChange growth;

  bool made_device_buffer() const { return counted_in != nullptr && is_on_device(kind) && !is_handle; }
};

struct Free {
  uint64_t pointer;
  Releaser releaser = Releaser::device_free;
  std::optional<CUstream> stream;  // for a stream-ordered one

  bool is_tracked = false;
  std::optional<AllocationRecord> released;  // empty if the pointer starts no live allocation
};

// CUPTI shows a free that is about to be made.
struct AnnounceFree {
  Free free;
};

struct Map {
  uint64_t address, bytes, handle;
};
struct Unmap {
  uint64_t address, bytes;
};
// Where a pool's memory is, which need not be where the stream that takes it runs.
struct PoolLocation {
  Kind kind = Kind::pooled;
  std::optional<CUdevice> device;
};
struct GetPool {
  const CUmemoryPool* created;
  PoolLocation location;
};
struct DestroyPool {
  CUmemoryPool pool;
};
struct TrimPool {};

// These three come from a pool's hooks, and are no call of the driver's.
struct AllocateTensor {
  Library pool;
  std::optional<CUdevice> device;  // by default the current context's
  uint64_t address, bytes;
};
struct FreeTensor {
  uint64_t address;
};
struct RefuseTensor {
  Library pool;
  CUdevice device;
  uint64_t bytes;
};

// What the program's own allocator says of its pool: a heap is memory that it divides, and a region is one piece.
inline constexpr uint64_t whole_process = 0;  // a heap that is always there
struct AddHeap {
  uint64_t address, bytes;
  uint64_t* handle;
};
struct ResetHeap {
  uint64_t heap;
};
struct RemoveHeap {
  uint64_t heap;
};
struct AddRegion {
  uint64_t heap, address, bytes;
};
struct ResizeRegion {
  uint64_t address, bytes;
};
struct RemoveRegion {
  uint64_t address;
};

// Either may be null.
struct QueryMemory {
  size_t* free;
  size_t* total;
};

// ---- Streams ----

struct CreateStream : CreateHandle {
  bool is_blocking;
};
struct DestroyStream : ReleaseHandle {
  CUstream stream;
};
struct DestroyEvent : ReleaseHandle {
  CUevent event;
};
struct Record {
  CUevent event;
  CUstream stream;
};
// In no one stream.
struct RecordContext {
  CUevent event;
};
struct OpenForeignEvent : CreateHandle {};

// Whatever takes a place in a stream's log.
struct Enqueue {
  CUstream stream;
  bool overlaps = false;  // programmatic dependent launch

  const StreamRef* place = nullptr;  // null if there is no context
  Submission* work = nullptr;
  bool runs = false;         // it has a context, and is not being captured
  bool is_in_order = false;  // it runs, and this thread has the stream to itself until the call has been handled
  uint64_t sequence = 0;
  bool accepted = false;
};

// The stream is to wait for a host callback, a value or a semaphore.
struct Hold : Enqueue {
  StreamWait wait;
};

// For an event. Only another process's takes a place in the log, since vector clocks cover the rest.
struct Wait : Enqueue {
  CUevent event;
};

// A call that may wait for the device, or find that it need not.
struct Synchronize {
  std::optional<uint32_t> waited_in;  // the serial of the context, if it did
  bool polls = false;
};
struct SynchronizeStream : Synchronize {
  CUstream stream;
};
struct SynchronizeEvent : Synchronize {
  CUevent event;
};
struct SynchronizeContext : Synchronize {
  CUcontext handle;  // null for the current one
};

// ---- Copies and memsets ----

// Whether the call waits for its stream; `maybe` where that depends on the pointers.
enum class Blocks { no, maybe, yes };

// Where one side starts, and how far from there its last byte is.
struct Range {
  uint64_t pointer = 0;
  uint64_t bytes = 0;  // 0 for an array, and where there is no such side
  uint32_t element_bytes = 1;
  Space said = Space::any;
  uint64_t pitch = 0;
  uint64_t row_bytes = 0;  // 0 where the pitch does not matter
  uint64_t first = 0;      // how far from `pointer` its first byte is
  uint64_t rows = 1;       // in each slice
  uint64_t slices = 1, slice_pitch = 0;
};

// A memset is one without a source.
struct Copy : Synchronize {
  Range destination;
  Range source;
  CUstream stream;
  Blocks blocks;
  const Op* op = nullptr;
};

// One that the runtime refused, as its own arguments describe it. A side without a range is an array or a symbol.
struct RefusedCopy {
  std::optional<Range> destination;
  std::optional<Range> source;
  Space destination_said = Space::any;
  Space source_said = Space::any;
};

struct CopyBatch {
  std::vector<Copy> copies;
};

// ---- Launches ----

// A kernel or a graph, put in a stream.
struct Submit : Enqueue {
  const Op* op = nullptr;
  bool has_typed_tensors = false;  // so --check-nan needs no signature
};

// One of PyTorch's ops that has launched or copied has returned. Its context is current.
struct EndOp {
  const Op& op;
};

struct KernelCall {
  // From any of the driver's structs that describe a launch.
  template <class Described>
  static LaunchShape shape_of(const Described& p, LaunchStyle style) {
    return {{p.gridDimX, p.gridDimY, p.gridDimZ}, {p.blockDimX, p.blockDimY, p.blockDimZ}, {}, p.sharedMemBytes, style};
  }

  template <class Node>
  static KernelCall of_node(const Node& node) {
    KernelCall kernel{node.func, shape_of(node, LaunchStyle::graph), node.kernelParams, node.extra};
    if constexpr (requires { node.kern; }) {
      if (node.func == nullptr) kernel.function = reinterpret_cast<CUfunction>(node.kern);
      kernel.context = node.ctx;
    }
    return kernel;
  }

  CUfunction function = nullptr;  // or a CUkernel
  LaunchShape shape;
  void** arguments = nullptr;
  void** extra = nullptr;
  CUcontext context = nullptr;  // a graph's node may name one
};

struct Launch : Submit {
  KernelCall kernel;
  bool is_cooperative = false;
  bool uses_presets = false;  // cuLaunchGrid's block and shared memory come from earlier calls
};

struct LaunchGraph : Submit {
  CUgraphExec executable;
  bool follows_frees = false;  // something was freed since its last replay
};

struct PresetLaunch {
  CUfunction function;
  std::optional<Dim3> block;
  std::optional<uint32_t> shared_bytes;
};

// ---- Graphs ----

struct BeginCapture {
  CUstream stream;
  bool is_global;
  bool makes_graph = true;  // or it adds to one that is there already
};
struct EndCapture : CreateHandle {
  CUstream stream;
};
struct CloneGraph : CreateHandle {
  CUgraph original;
};
struct AddNode {
  CUgraph graph;
  const CUgraphNode* created;
};
struct DestroyGraph : ReleaseHandle {
  CUgraph graph;
};
struct DestroyExecutable : ReleaseHandle {
  CUgraphExec executable;
};
struct EnableNode {
  CUgraphExec executable;
  CUgraphNode node;
  bool enabled;
};

// A call that puts kernels in an executable graph.
struct SetKernels {
  std::shared_ptr<Graph> kernels;  // for certain only after it has succeeded
};
struct Instantiate : CreateHandle, SetKernels {
  CUgraph graph;
  uint64_t flags = 0;
  std::function<CUresult()> repeat;  // makes the call again, should a part have made it fail
};
// All of its kernels, or those of one node, from a graph or else from `kernel`.
struct UpdateExecutable : SetKernels {
  CUgraphExec executable;
  CUgraphNode node;
  CUgraph graph;
  KernelCall kernel;
  std::array<CUgraphNode*, 2> blamed{};  // where the driver names the nodes that made it fail; each may be null
};

// ---- Calls that matter only because they would treat a guarded buffer as the virtual memory that it is ----

struct GetPointerAttributes {
  uint64_t pointer;
  unsigned count;
  const CUpointer_attribute* attributes;
  void* const* answers;
};
struct SetPointerAttribute {
  uint64_t pointer;
  CUpointer_attribute attribute;
};
struct GetAddressRange {
  uint64_t pointer;
  CUdeviceptr* start;
  size_t* bytes;
};
struct EnablePeerAccess {
  CUcontext peer;
};
struct SetPoolAccess {
  CUmemoryPool pool;
  std::span<const CUmemAccessDesc> grants;
};
struct GetIpcHandle {
  uint64_t pointer;
  CUipcMemHandle* created;
};
struct OpenIpcHandle : Unfollowed {
  const CUipcMemHandle& handle;
  CUdeviceptr* created;
};
struct CloseIpcHandle {
  uint64_t pointer;
};
struct CreateTexture {
  uint64_t pointer;  // 0 if it is an array's
};

}  // namespace event
}  // namespace cudawatch
