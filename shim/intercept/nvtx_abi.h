#pragma once
// What NVTX passes to a tool, as in nvtxTypes.h, nvtxExtTypes.h and nvToolsExtMem.h, which some toolkits lack.
// Fields after the last one that is read are left out.
#include <cstddef>
#include <cstdint>

namespace cudawatch::nvtx {

constexpr uint32_t callbacks_table = 1;
constexpr int no_push_pop_tracking = -2;
constexpr int32_t ascii_message = 1, wide_message = 2, registered_message = 3;

struct Callbacks {
  size_t struct_bytes;
  int (*function_table)(int module, void**** slots, unsigned* count);
};

struct CoreFunction {
  int module;
  unsigned id;
};
constexpr CoreFunction range_push_ex{1, 8}, range_push_a{1, 9}, range_push_w{1, 10}, range_pop{1, 11};
constexpr CoreFunction domain_range_push_ex{5, 4}, domain_range_pop{5, 5};
constexpr CoreFunction register_string_a{5, 10}, register_string_w{5, 11};
constexpr CoreFunction domain_create_a{5, 12}, domain_create_w{5, 13};

struct Event {
  uint16_t version;
  uint16_t struct_bytes;
  uint32_t category;
  int32_t colour_type;
  uint32_t colour;
  int32_t payload_type;
  int32_t reserved;
  uint64_t payload;
  int32_t message_type;
  const void* message;
};

// The memory extension.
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
