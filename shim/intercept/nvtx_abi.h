#pragma once
// What NVTX passes to a tool of its memory extension, as in nvtxExtTypes.h and nvToolsExtMem.h, which some toolkits
// lack. Fields after the last one that is read are left out.
#include <cstddef>
#include <cstdint>

namespace cudawatch::nvtx {

constexpr uint16_t memory_module = 1;
constexpr uint16_t memory_layout_version = 0x0102;
constexpr uint32_t suballocator_usage = 1;
constexpr uint32_t virtual_address_type = 1;

enum Slot : size_t {
  heap_register,
  heap_unregister,
  heap_reset,
  regions_register,
  regions_resize,
  regions_unregister,
};

struct Segment {
  size_t id;
  size_t slot_count;
  intptr_t* slots;
};

struct Module {
  uint16_t nvtx_version;
  uint16_t struct_bytes;
  uint16_t id;
  uint16_t layout_version;
  size_t segment_count;
  Segment* segments;
};

struct Range {
  size_t bytes;
  uintptr_t address;
};

struct Heap {
  uint16_t layout_version;
  uint16_t struct_bytes;
  uint32_t reserved;
  uint32_t usage;
  uint32_t type;
  size_t range_bytes;
  const Range* range;
};

struct Elements {
  size_t count;
  size_t stride;
  const char* first;
};

struct NewRegions {
  uint16_t layout_version;
  uint16_t struct_bytes;
  uint32_t type;
  uintptr_t heap;
  Elements ranges;
  uintptr_t* handles;  // may be null
};

// Ranges to resize, or pointers or handles to unregister.
struct Batch {
  uint16_t layout_version;
  uint16_t struct_bytes;
  uint32_t type;
  Elements elements;
};

}  // namespace cudawatch::nvtx
