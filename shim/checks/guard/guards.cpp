#include "shim/checks/guard/guards.h"

#include <algorithm>

#include "core/journal/format.h"
#include "core/topics.h"

namespace cudawatch {
namespace {

constexpr uint64_t max_canary_bytes = 512;
constexpr uint64_t padding_share = 8;  // of the memory that would be free without it
constexpr uint64_t first_frees_unmapped = 16, then_one_in = 16;
constexpr size_t max_pending = 256;
constexpr uint64_t max_pending_bytes = GiB;

constexpr SkipReason unguarded(std::string_view topic, std::string_view what, std::string_view hint = {}) {
  return {topic, "buffer", "buffers", what, hint};
}

constexpr SkipReason no_support =
    unguarded(topics::guard_support, "went unguarded: the device has no virtual memory management");
constexpr SkipReason in_capture = unguarded(topics::guard_capture, "went unguarded: a stream was being captured");
constexpr SkipReason uses_ipc =
    unguarded(topics::guard_ipc, "went unguarded: the program uses CUDA IPC, which needs plain allocations",
              "compute-sanitizer can check such a program");
constexpr SkipReason short_of_memory =
    unguarded(topics::guard_memory, "went unguarded: too little memory was free to give each pages of its own",
              "run a smaller problem, or use compute-sanitizer");
constexpr SkipReason frees_pending =
    unguarded(topics::guard_behind, "went unguarded: the device had yet to reach the frees of too many others");
constexpr SkipReason turned_off = unguarded(topics::guard_failure, "went unguarded after --guard was turned off");

// After the stream's work so far or, without a stream, the context's.
CUresult record_event(CUcontext context, std::optional<CUstream> stream, CUevent& event) {
  CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
  if (result != CUDA_SUCCESS) return result;
  result = stream ? driver.cuEventRecord(event, *stream) : driver.cuCtxRecordEvent(context, event);
  if (result != CUDA_SUCCESS) driver.cuEventDestroy_v2(std::exchange(event, nullptr));
  return result;
}

// The program may have put a pool of its own in the default one's place, with properties that a guarded buffer would
// lack.
bool is_from_default_pool(const event::Allocate& allocate) {
  CUmemoryPool usual = nullptr;
  driver.cuDeviceGetDefaultMemPool(&usual, allocate.context->device);
  return !allocate.names_pool && allocate.pool == usual;
}

// A request that is malformed, or that no device could meet, is the driver's to refuse.
bool can_guard(const event::Allocate& allocate) {
  if (!allocate.is_tracked || allocate.created == nullptr || allocate.bytes == 0 || allocate.bytes > INT64_MAX / 2) {
    return false;
  }
  if (allocate.kind == Kind::pitched) {
    return allocate.pitch != nullptr && allocate.row_bytes <= INT32_MAX && allocate.rows <= UINT32_MAX;
  }
  return allocate.kind == Kind::plain || (allocate.kind == Kind::pooled && is_from_default_pool(allocate));
}

uint64_t padding_of(const Guarded& guarded) { return guarded.mapping.bytes - guarded.buffer.bytes; }

// cudaFree's wait for the device. Asking for that outright would break a capture, even one that a free would not.
CUresult wait_as_a_free_does() {
  CUdeviceptr stand_in = 0;
  const CUresult result = driver.cuMemAlloc_v2(&stand_in, 1);
  if (result == CUDA_SUCCESS) return driver.cuMemFree_v2(stand_in);
  return result == CUDA_ERROR_OUT_OF_MEMORY ? CUDA_SUCCESS : result;
}

}  // namespace

Guards::Guards(Probing& probing)
    : probing_(probing),
      breaker_(probing.model.findings, topics::guard_off),
      canary_breaker_(probing.model.findings, topics::canaries_off) {}

bool Guards::OfContext::holds_too_much() {
  const auto all = pending_frees.lock();
  uint64_t bytes = 0;
  for (const PendingFree& each : *all) bytes += each.guarded->mapping.bytes;
  return all->size() > max_pending || bytes > max_pending_bytes;
}

Guards::Device& Guards::device_of(CUdevice number) {
  return devices_.lock()->try_emplace(number, number).first->second;
}

GuardedRef Guards::mapped_at(CUdeviceptr pointer) const {
  const auto mapped = mapped_.lock();
  const auto after = mapped->upper_bound(pointer);
  if (after == mapped->begin()) return nullptr;
  const GuardedRef& guarded = std::prev(after)->second;
  return pointer - guarded->mapping.address < guarded->mapping.bytes ? guarded : nullptr;
}

GuardedRef Guards::live_at(CUdeviceptr pointer) const {
  GuardedRef guarded = mapped_at(pointer);
  return guarded && !guarded->freed && guarded->buffer.contains(pointer) ? guarded : nullptr;
}

bool Guards::owns(CUdeviceptr pointer) const {
  return std::ranges::any_of(*devices_.lock(), [&](auto& each) { return each.second.pages.owns(pointer); });
}

uint64_t Guards::own_bytes(CUdevice device) const {
  uint64_t bytes = 0;
  const auto mapped = mapped_.lock();
  for (const auto& [address, guarded] : *mapped) {
    if (guarded->device == device) bytes += guarded->freed ? guarded->mapping.bytes : padding_of(*guarded);
  }
  return bytes;
}

std::vector<GuardedRef> Guards::all_of(const LiveContext& context) const {
  std::vector<GuardedRef> all;
  const auto mapped = mapped_.lock();
  for (const auto& [address, guarded] : *mapped) {
    if (guarded->context_serial == context.serial && !guarded->freed) all.push_back(guarded);
  }
  return all;
}

// ---- Allocating ----

const SkipReason* Guards::obstacle(const Device& device) {
  if (breaker_.has_tripped()) return &turned_off;
  if (device.pages.page_bytes() == 0) return &no_support;
  if (probing_.captures.any()) return &in_capture;
  return ipc_users_.any() ? &uses_ipc : nullptr;
}

// XLA and TensorFlow check the alignment of what they are given, and abort.
uint64_t Guards::alignment_for(Origin origin) const {
  const bool insists = origin.owner == Library::jax || origin.owner == Library::tensorflow;
  return std::max(probing_.options.guard_align, insists ? cuda_alignment : 1);
}

const SkipReason* Guards::map(OfContext& state, Device& device, Guarded& guarded) {
  if (!device.pages.has_spare(guarded.mapping.bytes)) {
    size_t free_bytes = 0, total_bytes = 0;
    driver.cuMemGetInfo_v2(&free_bytes, &total_bytes);
    const uint64_t padding = device.padding_bytes;
    if (padding + padding_of(guarded) > (free_bytes + padding) / padding_share) return &short_of_memory;
  }
  CUresult result = device.pages.map(guarded.mapping);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    await_pending_frees(state);
    device.pages.release_spares();
    result = device.pages.map(guarded.mapping);
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return &short_of_memory;
  return breaker_.passes(result, "mapping a buffer") ? nullptr : &turned_off;
}

const SkipReason* Guards::before(Call& call, event::Allocate& allocate) {
  LiveContext* found = call.has_result() || !can_guard(allocate) ? nullptr
                       : allocate.stream                         ? allocate.context
                                                                 : call.context();
  if (found == nullptr) return nullptr;
  LiveContext& context = *found;
  const Origin origin = probing_.model.stacks.origin(call.stack());
  // A request in a dead context is the driver's to refuse.
  if (context.faulted || is_nvidia_library(origin.owner)) return nullptr;
  const uint64_t bytes = allocate.bytes;

  Device& device = device_of(context.device);
  const auto state = contexts_.at(context, probing_, canary_breaker_);
  const auto guarded = std::make_shared<Guarded>();
  guarded->buffer = {.bytes = bytes, .kind = allocate.kind, .stack = call.stack()};
  guarded->of_framework = is_framework(origin.owner);
  guarded->device = context.device;
  guarded->context = context.handle;
  guarded->context_serial = context.serial;

  // Ending at a page, a buffer is as aligned as its size: only what is left of --guard-align becomes slack.
  const uint64_t span = round_up(bytes, alignment_for(origin));
  const SkipReason* skip = obstacle(device);
  if (skip == nullptr) {
    guarded->mapping.bytes = round_up(span, device.pages.page_bytes());
    skip = catch_up(*state) ? map(*state, device, *guarded) : &frees_pending;
  }
  if (skip != nullptr) return skip;

  const Mapping& mapping = guarded->mapping;
  guarded->buffer.address = mapping.address + (probing_.options.guard == Guard::after ? mapping.bytes - span : 0);
  guarded->canary_bytes = std::min(span - bytes, max_canary_bytes);
  if (alignment_for(origin) > 1) state->canaries.prepare();
  if (guarded->canary_bytes != 0 && !state->canaries.plant(*guarded)) guarded->canary_bytes = 0;
  device.padding_bytes += padding_of(*guarded);
  mapped_.lock()->emplace(mapping.address, guarded);
  *static_cast<CUdeviceptr*>(allocate.created) = guarded->buffer.address;
  if (allocate.pitch != nullptr) *allocate.pitch = bytes / allocate.rows;
  allocate.is_guarded = true;
  call.answer(CUDA_SUCCESS);
  // A framework that allocates in stream order leaves the caching to the pool, whose place we take.
  return allocate.stream ? nullptr : caches_.note_for(origin.owner);
}

void Guards::after(Call& call, const event::Allocate&, const SkipReason* skip) {
  if (skip != nullptr && call.succeeded()) probing_.skipped.count(*skip);
}

bool Guards::make_room(const LiveContext* current) {
  const RelaxedCapture relaxed;
  const auto state = current != nullptr ? contexts_.find(current->serial) : nullptr;
  bool worth_a_try = state && !state->pending_frees.lock()->empty();
  if (worth_a_try) await_pending_frees(*state);
  const auto devices = devices_.lock();
  for (auto& [number, device] : *devices) worth_a_try = device.pages.release_spares() || worth_a_try;
  return worth_a_try;
}

// ---- Freeing ----

void Guards::before(Call& call, const event::Free& free) {
  if (!free.is_tracked || free.releaser != Releaser::device_free || !owns(free.pointer)) return;
  const GuardedRef guarded = mapped_at(free.pointer);
  if (!guarded || free.pointer != guarded->buffer.address || guarded->freed.exchange(true)) {
    return call.answer(CUDA_ERROR_INVALID_VALUE);
  }
  const std::optional<CUstream> stream = free.stream;
  probing_.wait_for_readers();

  // A stream-ordered buffer can outlive its context.
  std::shared_ptr<OfContext> state = stream ? nullptr : contexts_.find(guarded->context_serial);
  if (LiveContext* context = !state ? (stream ? call.place(*stream).context.get() : call.context()) : nullptr) {
    state = contexts_.at(*context, probing_, canary_breaker_);
  }
  CUresult result = CUDA_ERROR_INVALID_CONTEXT;
  if (state) {
    const InContext current(state->handle);
    // Even cudaFree does not wait for a pool's buffer, but a driver before 12.5 leaves us no other way.
    if (stream || guarded->buffer.kind == Kind::pooled) result = free_later(*state, guarded, stream);
    if (!stream && result != CUDA_SUCCESS) result = free_now(*state, guarded);
  }
  if (result != CUDA_SUCCESS) guarded->freed = false;
  call.answer(result);
}

CUresult Guards::free_now(OfContext& state, const GuardedRef& guarded) {
  const bool capturing = probing_.captures.any();
  const CUresult result = capturing ? wait_as_a_free_does() : driver.cuCtxSynchronize();
  if (result != CUDA_SUCCESS) return result;
  if (capturing) {
    state.pending_frees.lock()->push_back({guarded});
    return result;
  }
  if (device_of(guarded->device).has_peers) {
    probing_.registry.visit_each([](const LiveContext&) { driver.cuCtxSynchronize(); });
  }
  const RelaxedCapture relaxed;
  state.canaries.collect();
  state.canaries.inspect(*guarded);
  give_back(*guarded);
  reclaim(state, Idle::yes);
  return result;
}

CUresult Guards::free_later(OfContext& state, const GuardedRef& guarded, std::optional<CUstream> stream) {
  // An event for the whole context would break a capture.
  if (!stream && probing_.captures.any()) {
    state.pending_frees.lock()->push_back({guarded});
    return CUDA_SUCCESS;
  }
  const RelaxedCapture relaxed;
  reclaim(state);
  CUevent unused = nullptr;
  const CUresult result = record_event(state.handle, stream, unused);
  if (result == CUDA_SUCCESS) state.pending_frees.lock()->push_back({guarded, unused});
  return result;
}

// Gives back the freed buffers that the device is done with. False if it has yet to reach the event of one.
bool Guards::reclaim(OfContext& state, Idle idle) {
  std::vector<PendingFree> pending_frees = std::exchange(*state.pending_frees.lock(), {});
  if (pending_frees.empty()) return true;
  const RelaxedCapture relaxed;
  // A pool's buffer that was freed during a capture could get no event then.
  for (PendingFree& each : pending_frees) {
    if (each.unused == nullptr && each.guarded->buffer.kind == Kind::pooled && !probing_.captures.any()) {
      record_event(state.handle, std::nullopt, each.unused);
    }
  }
  bool reached_all = true;
  std::erase_if(pending_frees, [&](const PendingFree& each) {
    const CUresult status = each.unused != nullptr ? driver.cuEventQuery(each.unused) : CUDA_SUCCESS;
    if (status == CUDA_ERROR_NOT_READY) reached_all = false;
    if (status != CUDA_SUCCESS || (each.unused == nullptr && idle != Idle::yes)) return false;
    state.canaries.collect();
    // Beyond the table and this list, a probe on another stream may still hold it.
    if (each.guarded.use_count() > 2) return false;
    if (each.unused != nullptr) driver.cuEventDestroy_v2(each.unused);
    state.canaries.inspect(*each.guarded);
    give_back(*each.guarded);
    state.wait.note_progress();
    return true;
  });
  const auto rest = state.pending_frees.lock();
  std::ranges::move(pending_frees, std::back_inserter(*rest));
  return reached_all;
}

// False if the program is still too far ahead of the device.
bool Guards::catch_up(OfContext& state) {
  return state.wait.until([&] { return reclaim(state) || !state.holds_too_much(); });
}

void Guards::await_pending_frees(OfContext& state) {
  state.wait.until([&] { return reclaim(state); });
}

// Unmapping and mapping again takes 100 microseconds, and a framework without its cache would spend most of its time
// on it. It repeats itself, so once a call site's first buffers have been tried, a sample of the rest will do.
Pages::Keep Guards::what_to_keep(const Guarded& guarded) {
  if (guarded.shared) return Pages::Keep::nothing;
  if (!guarded.of_framework) return Pages::Keep::memory;
  const uint64_t number = ++(*frees_by_stack_.lock())[guarded.buffer.stack];
  return number <= first_frees_unmapped || number % then_one_in == 0 ? Pages::Keep::memory : Pages::Keep::mapping;
}

void Guards::give_back(Guarded& guarded) {
  Device& device = device_of(guarded.device);
  mapped_.lock()->erase(guarded.mapping.address);
  if (guarded.shared) exports_.withdraw(guarded.mapping);
  device.pages.give_back(guarded.mapping, what_to_keep(guarded));
  device.padding_bytes -= padding_of(guarded);
}

// ---- Launches and contexts ----

void Guards::before(Call& call, const event::Submit& submit) {
  if (!submit.is_in_order) return;
  const LiveContext& context = *submit.place->context;
  const Launch& launch = submit.work->launch;
  const auto state = contexts_.find(context.serial);
  if (!state) return;
  std::vector<GuardedRef> buffers;
  const auto consider = [&](size_t, bool, uint64_t word) {
    GuardedRef guarded = word > UINT32_MAX ? live_at(word) : nullptr;
    if (!guarded || guarded->canary_bytes == 0 || guarded->canary_reported) return;
    if (guarded->context_serial != context.serial || std::ranges::count(buffers, guarded) > 0) return;
    buffers.push_back(std::move(guarded));
  };
  if (launch.kernel != nullptr) for_each_word(launch, consider);
  state->canaries.begin(call.thread, submit.stream, launch, std::move(buffers));
}

void Guards::after(Call& call, const event::Submit& submit) {
  if (!submit.is_in_order || !call.succeeded()) return;
  if (const auto state = contexts_.find(submit.place->context->serial)) state->canaries.end(call.thread);
}

void Guards::after(Call&, const event::Synchronize& wait) {
  const auto state = wait.waited_in ? contexts_.find(*wait.waited_in) : nullptr;
  if (!state) return;
  state->canaries.collect();
  if (state->pending_frees.lock()->empty()) return;
  if (const InContext current(state->handle); current) reclaim(*state);
}

void Guards::inspect_all(LiveContext& context) {
  const auto state = contexts_.find(context.serial);
  if (!state) return;
  state->canaries.drain();
  reclaim(*state);
  for (const GuardedRef& guarded : all_of(context)) {
    const std::shared_lock lock(probing_.reading);
    if (!guarded->freed) state->canaries.inspect(*guarded);
  }
}

void Guards::on(const event::ContextClosing& closing) {
  LiveContext& context = closing.context;
  const auto state = contexts_.find(context.serial);
  if (!state) return;
  if (!closing.already_gone) {
    if (driver.cuCtxSynchronize() == CUDA_SUCCESS) inspect_all(context);
    state->canaries.unload();
  }
  state->canaries.collect();
  contexts_.remove(context.serial);
  for (const PendingFree& each : std::exchange(*state->pending_frees.lock(), {})) give_back(*each.guarded);
  if (!closing.owns_memory) return pass_to_primary(context);
  // Virtual memory would outlive the context, as only a pool's should.
  for (const GuardedRef& guarded : all_of(context)) {
    if (guarded->buffer.kind != Kind::pooled && !guarded->freed.exchange(true)) give_back(*guarded);
  }
  device_of(context.device).pages.release_spares();
}

void Guards::pass_to_primary(const LiveContext& green) {
  const Registry& registry = probing_.registry;
  const ContextRef primary = registry.find(registry.primary_of(green.device));
  if (!primary) return;
  // Without a state of its own, it would not give them back when it is closed in turn.
  contexts_.at(*primary, probing_, canary_breaker_);
  for (const GuardedRef& guarded : all_of(green)) {
    guarded->context = primary->handle;
    guarded->context_serial = primary->serial;
  }
}

// ---- Other devices and processes ----

void Guards::grant_access(CUdevice owner, CUdevice peer) {
  Device& device = device_of(owner);
  device.has_peers = true;
  const RelaxedCapture relaxed;
  breaker_.passes(device.pages.grant_access(peer), "giving a peer access");
}

CUresult Guards::share(Guarded& guarded, CUipcMemHandle& handle) {
  static constexpr SkipReason shared{topics::guard_shared, "guarded buffer was", "guarded buffers were",
                                     "shared by IPC, with a handle that only a process under --guard can open",
                                     "run the processes that open it under cudawatch too"};
  const CUresult result = exports_.offer(guarded, handle);
  if (result == CUDA_SUCCESS && !guarded.shared.exchange(true)) probing_.skipped.count(shared);
  return result;
}

}  // namespace cudawatch
