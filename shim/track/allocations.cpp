#include "shim/track/allocations.h"

namespace cudawatch {
namespace {

constexpr uint32_t no_such_serial = UINT32_MAX;

struct ThreadsFrees {
  std::optional<AllocationRecord> announced;
  AllocationRecord last;
};

}  // namespace

Block block_of(uint64_t address, uint64_t bytes) {
  unsigned long long id = 0;
  size_t block_bytes = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID, CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
  std::array<void*, 2> values{&id, &block_bytes};
  driver.cuPointerGetAttributes(2, attributes.data(), values.data(), address);
  return block_bytes >= bytes ? Block{id + 1, block_bytes} : Block();
}

Block Allocations::find_block(Call& call, const NewAllocation& made) {
  // The address that was just freed is often the next one, and a block with other buffers in it is still there.
  const AllocationRecord& last = call.thread.get<ThreadsFrees>().last;
  if (last.address == made.address && last.block_bytes >= made.bytes && memory_.has_block(last.block)) {
    return {last.block, last.block_bytes};
  }
  return block_of(made.address, made.bytes);
}

void Allocations::before(Call& call, event::Allocate& allocate) {
  if (!allocate.stream) return;
  allocate.context = call.place(*allocate.stream).context.get();
  // What a capture allocates is counted when its graph is launched.
  allocate.is_tracked = allocate.context != nullptr && allocate.created != nullptr && allocate.bytes > 0 &&
                        !captures_.is_capturing(call, *allocate.stream);
  if (!allocate.is_tracked) return;
  allocate.names_pool = allocate.pool != nullptr;
  if (!allocate.names_pool) driver.cuDeviceGetMemPool(&allocate.pool, allocate.context->device);
  const event::PoolLocation location = pools_.location_of(allocate.pool);
  allocate.kind = location.kind;
  allocate.device = location.device.value_or(allocate.context->device);
}

void Allocations::after(Call& call, event::Allocate& allocate) {
  if (allocate.is_tracked && call.succeeded() && allocate.created != nullptr) count(call, allocate);
  allocate.until_counted = {};
}

void Allocations::count(Call& call, event::Allocate& allocate) {
  // A reset primary context comes back to life only in the call, so it is looked for after it.
  LiveContext* context = allocate.stream ? allocate.context : allocate.context = call.context();
  NewAllocation& made = allocate.made;
  made = {.kind = allocate.kind, .address = number_at(allocate.created), .bytes = allocate.bytes};
  made.is_handle = allocate.is_handle;
  if (allocate.pitch != nullptr) made.bytes = *allocate.pitch * allocate.rows;

  if ((allocate.is_handle && allocate.kind != Kind::array) || allocate.stream) {
    // Virtual memory and pools belong to a device, and outlive its contexts.
    const CUdevice device = allocate.device.value_or(context != nullptr ? context->device : 0);
    const bool is_current = context != nullptr && context->device == device;
    allocate.counted_in = is_current ? &context->model : &contexts_.record_for(device);
  } else {
    if (context == nullptr || (is_on_host(made.kind) && made.bytes == 0)) return;
    allocate.counted_in = &context->model;
    made.context_serial = context->serial;
  }

  if (allocate.stream && !allocate.is_guarded) {
    if (made.kind != Kind::managed) made.block = number_of(allocate.pool);
    if (made.kind == Kind::pooled && allocate.pool != nullptr) {
      made.block_bytes = pools_.follow(allocate.pool, allocate.counted_in->record->device);
    }
  } else if ((made.kind == Kind::plain || made.kind == Kind::pitched) && !allocate.is_guarded) {
    const Block block = find_block(call, made);
    made.block = block.id;
    made.block_bytes = block.bytes;
  }
  made.stack = call.stack();
  made.scope = call.scope();
  allocate.growth = memory_.add(*allocate.counted_in, made);
}

// A free in a capture is the graph's own, of memory that the graph allocates.
bool Allocations::is_tracked(const event::Free& free) const {
  return free.pointer != 0 && !(free.stream && Captures::contains(*free.stream));
}

std::optional<AllocationRecord> Allocations::release(Call& call, const event::Free& free) {
  return memory_.release(free.pointer, free.releaser,
                         {.stack = call.stack(),
                          .stream = number_of(free.stream.value_or(nullptr)),
                          .is_remembered = free.releaser != Releaser::unregister});
}

void Allocations::after(Call& call, const event::AnnounceFree& announce) {
  if (is_tracked(announce.free)) call.thread.get<ThreadsFrees>().announced = release(call, announce.free);
}

void Allocations::before(Call& call, event::Free& free) {
  free.is_tracked = is_tracked(free);
  if (!free.is_tracked) return;
  free.released =
      call.is_wrapped() ? release(call, free) : std::exchange(call.thread.get<ThreadsFrees>().announced, {});
}

void Allocations::after(Call& call, const event::Free& free) {
  if (!free.released) return;
  // A static destructor's free may come after the driver has shut down. The program did its part.
  if (call.succeeded() || call.result() == CUDA_ERROR_DEINITIALIZED) {
    call.thread.get<ThreadsFrees>().last = *free.released;
  } else {
    memory_.undo_release(*free.released);
  }
}

// The same, after the runtime has.
void Allocations::after(Call& call, const event::RuntimeFailure& failure) {
  if (failure.freed == 0 || call.result() != CUDA_ERROR_DEINITIALIZED) return;
  for (const Releaser releaser : {Releaser::device_free, Releaser::host_free, Releaser::unregister}) {
    memory_.release(failure.freed, releaser, {});
  }
}

void Allocations::after(Call& call, const event::Map& map) {
  if (call.succeeded()) memory_.map(map.address, map.bytes, map.handle, call.stack());
}

// After the driver, which refuses part of a mapping. The range stays reserved, so no other thread can be given it.
void Allocations::after(Call& call, const event::Unmap& unmap) {
  if (call.succeeded()) memory_.unmap(unmap.address, unmap.bytes, call.stack());
}

void Allocations::after(Call& call, const event::CreateHandle& create) {
  LiveContext* context = call.succeeded() && create.created != nullptr ? call.context() : nullptr;
  if (context == nullptr) return;
  memory_.add(context->model, {.kind = create.kind,
                               .address = number_at(create.created),
                               .stack = call.stack(),
                               .is_handle = true,
                               .context_serial = context->serial,
                               .scope = call.scope()});
}

// The runtime loads each of the program's own files as its kernels are needed, and keeps them.
void Allocations::after(Call& call, const event::LoadLibrary& load) {
  if (!call.thread.is_in_runtime_call() || contains(call.api(), "Library")) {
    after(call, event::CreateHandle{Kind::module, load.created});
  }
}

void Allocations::after(Call& call, const event::RetainHandle& retain) {
  if (call.succeeded()) memory_.retain_handle(*retain.retained);
}

void Allocations::on(const event::ContextClosed& closed) {
  memory_.close(closed.context.model, closed.owns_memory ? closed.context.serial : no_such_serial, closed.stack,
                closed.how);
  memory_.release_handle(number_of(closed.context.handle));
}

}  // namespace cudawatch
