// NVTX's memory extension, with which a program's own allocator describes its pool.
#include "shim/intercept/nvtx_hooks.h"

#include <cstring>

#include "shim/intercept/nvtx_abi.h"
#include "shim/intercept/pool_hooks.h"
#include "shim/platform/environment.h"
#include "shim/platform/modules.h"
#include "shim/process/identity.h"

namespace cudawatch {
namespace {

constexpr const char* nvtx_variable = "NVTX_INJECTION64_PATH";

// NVTX_MEM_HEAP_HANDLE_NO_TOOL. Null would stand for the whole process.
constexpr uint64_t unfollowed_heap = UINT64_MAX;

template <class Description>
bool is_filled_in(const Description* description) {
  return description != nullptr && description->struct_bytes >= sizeof(Description);
}

template <class Element, class Visit>
void for_each_element(const nvtx::Elements& elements, Visit visit) {
  if (elements.first == nullptr || elements.stride < sizeof(Element)) return;
  for (size_t i = 0; i < elements.count; ++i) {
    Element element;
    std::memcpy(&element, elements.first + i * elements.stride, sizeof element);
    visit(element);
  }
}

// The regions of any other heap describe a layout, and are never given back.
uint64_t register_heap(const void* /*domain*/, const nvtx::Heap* heap) {
  if (!is_filled_in(heap) || heap->usage != nvtx::suballocator_usage || heap->type != nvtx::virtual_address_type ||
      heap->range == nullptr || heap->range->address == 0) {
    return unfollowed_heap;
  }
  uint64_t handle = heap->range->address;
  observe_pool("nvtxMemHeapRegister", event::AddHeap{heap->range->address, heap->range->bytes, &handle});
  return handle;
}

void unregister_heap(const void* /*domain*/, uint64_t heap) {
  observe_pool("nvtxMemHeapUnregister", event::RemoveHeap{heap});
}

void reset_heap(const void* /*domain*/, uint64_t heap) { observe_pool("nvtxMemHeapReset", event::ResetHeap{heap}); }

// A region's handle is its address.
void register_regions(const void* /*domain*/, const nvtx::NewRegions* regions) {
  if (!is_filled_in(regions) || regions->type != nvtx::virtual_address_type) return;
  uintptr_t* handle = regions->handles;
  for_each_element<nvtx::Range>(regions->ranges, [&](const nvtx::Range& range) {
    if (handle != nullptr) *handle++ = range.address;
    observe_pool("nvtxMemRegionsRegister", event::AddRegion{regions->heap, range.address, range.bytes});
  });
}

void resize_regions(const void* /*domain*/, const nvtx::Batch* batch) {
  if (!is_filled_in(batch) || batch->type != nvtx::virtual_address_type) return;
  for_each_element<nvtx::Range>(batch->elements, [](const nvtx::Range& range) {
    observe_pool("nvtxMemRegionsResize", event::ResizeRegion{range.address, range.bytes});
  });
}

void unregister_regions(const void* /*domain*/, const nvtx::Batch* batch) {
  if (!is_filled_in(batch)) return;
  for_each_element<uintptr_t>(batch->elements, [](uintptr_t address) {
    observe_pool("nvtxMemRegionsUnregister", event::RemoveRegion{address});
  });
}

// NVTX turns the slots that are left empty into no-ops.
bool fill_slots(const nvtx::Module& module) {
  if (module.id != nvtx::memory_module || module.layout_version != nvtx::memory_layout_version ||
      module.segment_count == 0 || module.segments->slot_count <= nvtx::regions_unregister) {
    return false;
  }
  // Other threads call through a slot as soon as it is filled.
  const auto fill = [&](nvtx::Slot slot, auto* function) {
    __atomic_store_n(&module.segments->slots[slot], reinterpret_cast<intptr_t>(function), __ATOMIC_RELEASE);
  };
  fill(nvtx::regions_unregister, unregister_regions);
  fill(nvtx::regions_resize, resize_regions);
  fill(nvtx::heap_unregister, unregister_heap);
  fill(nvtx::heap_reset, reset_heap);
  fill(nvtx::heap_register, register_heap);
  fill(nvtx::regions_register, register_regions);
  return true;
}

}  // namespace

// The variable is NVTX's only way to a preloaded library: its lookup by name is compiled out, and its weak symbol is
// hidden. A tool that it names already keeps its place.
void offer_to_nvtx() {
  if (!is_privileged()) add_to_environment(nvtx_variable, own_path());
}

bool is_our_offer_to_nvtx(const char* variable) {
  if (variable == nullptr || std::strcmp(variable, nvtx_variable) != 0) return false;
  const char* tool = std::getenv(nvtx_variable);
  return tool != nullptr && base_name(tool).starts_with("libcudawatch");
}

}  // namespace cudawatch

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(const cudawatch::nvtx::Module* module) {
  using namespace cudawatch;
  const Watch* watch = current_watch();
  return (watch == nullptr || watch->options.pools) && fill_slots(*module) ? 1 : 0;
}
