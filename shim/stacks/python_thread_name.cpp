// A thread's name is an attribute of its Thread object. Taking the GIL inside a CUDA call could deadlock, so the
// attribute is read from memory, and every address is tested first.
#include "shim/stacks/python_thread_name.h"

#include <algorithm>

#include "shim/platform/modules.h"
#include "shim/stacks/python_runtime.h"
#include "shim/stacks/python_stack.h"

namespace cudawatch::hosts {
namespace {

// Where an object keeps its attributes' values until it is given a dict.
enum class LooseValues { nowhere, before_dict, in_dict_slot, in_object };

// Offsets in builds with a GIL. tests/hosts checks each row against that interpreter.
struct AttributeLayout {
  std::string_view version;
  LooseValues loose;
  int shared_keys;  // ht_cached_keys
  int first_value;  // in a PyDictValues
};
constexpr std::array attribute_layouts{
    AttributeLayout{"3.10.", LooseValues::nowhere, 872, 0},
    AttributeLayout{"3.11.", LooseValues::before_dict, 872, 0},
    AttributeLayout{"3.12.", LooseValues::in_dict_slot, 880, 0},
    AttributeLayout{"3.13.", LooseValues::in_object, 880, 8},
    AttributeLayout{"3.14.", LooseValues::in_object, 880, 8},
};
constexpr int object_header = 16, object_type = 8, managed_dict = -24, type_dict_offset = 288;
constexpr int dict_keys = 32, dict_values = 40;
constexpr int64_t word_bytes = 8, most_attributes = 256;

// 0 if it cannot be read.
template <class Field = Object>
Field peek(Object object, int64_t offset) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(object) + offset;
  return object != nullptr && address % sizeof(Field) == 0 && is_readable(address) ? field<Field>(object + offset, 0)
                                                                                   : Field{};
}

struct Attributes {
  Object keys = nullptr;
  Object values = nullptr;  // null if they are among the keys
};

Attributes attributes_of(Object object, const AttributeLayout& layout) {
  const Object type = peek(object, object_type);
  const Object dict =
      peek(object, layout.loose == LooseValues::nowhere ? peek<int64_t>(type, type_dict_offset) : managed_dict);
  const bool is_tagged = reinterpret_cast<uintptr_t>(dict) % 2 != 0;
  if (dict != nullptr && !is_tagged) return {peek(dict, dict_keys), peek(dict, dict_values)};
  const Object values = layout.loose == LooseValues::before_dict ? peek(object, managed_dict - word_bytes)
                        : layout.loose == LooseValues::in_object ? object + object_header
                        : is_tagged                              ? dict + 1
                                                                 : nullptr;
  return values != nullptr ? Attributes{peek(type, layout.shared_keys), values} : Attributes{};
}

// The entries of a PyDictKeysObject, each of which ends in a key and a value.
struct KeyEntries {
  int64_t offset = 0, count = 0, bytes = 0;
};

KeyEntries entries_of(Object keys, const AttributeLayout& layout) {
  if (layout.loose == LooseValues::nowhere) {
    const auto size = peek<int64_t>(keys, 8);
    return {40 + (size > 0xff ? 2 * size : size), peek<int64_t>(keys, 32), 3 * word_bytes};
  }
  return {32 + (int64_t{1} << peek<uint8_t>(keys, 9) % 32), peek<int64_t>(keys, 24), 2 * word_bytes};
}

std::string text_if_string(const PythonRuntime& python, Object object) {
  return peek(object, object_type) == python.string_type ? python.text_of(object) : "";
}

}  // namespace

std::string python_thread_name() {
  const PythonRuntime* python = python_runtime();
  const Object thread = python != nullptr && python->layout.header == object_header ? python_thread_object() : nullptr;
  if (thread == nullptr) return {};
  const auto layout = std::ranges::find(attribute_layouts, python->layout.version, &AttributeLayout::version);
  if (layout == attribute_layouts.end()) return {};
  const auto [keys, values] = attributes_of(thread, *layout);
  const KeyEntries entries = entries_of(keys, *layout);
  for (int64_t i = 0; i < std::min(entries.count, most_attributes); ++i) {
    const int64_t end = entries.offset + (i + 1) * entries.bytes;
    if (text_if_string(*python, peek(keys, end - 2 * word_bytes)) != "_name") continue;
    return text_if_string(
        *python, values != nullptr ? peek(values, layout->first_value + i * word_bytes) : peek(keys, end - word_bytes));
  }
  return {};
}

}  // namespace cudawatch::hosts
