#pragma once
// What a record's load() is given, and the checks that it makes.
#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/ids.h"

namespace cudawatch {

enum class RecordType : uint8_t {};

// The reader turns a failure into "corrupt at byte N: <problem>".
inline void require(bool condition, const char* problem) {
  if (!condition) throw std::invalid_argument(problem);
}

// Bytes that T has no field for are skipped, and fields that the bytes lack keep their defaults.
template <class T>
T read_prefix(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

template <class T>
std::vector<T> read_array(std::string_view bytes, size_t item_bytes) {
  std::vector<T> items(item_bytes == 0 ? 0 : bytes.size() / item_bytes);
  for (size_t i = 0; i < items.size(); ++i) items[i] = read_prefix<T>(bytes.substr(i * item_bytes, item_bytes));
  return items;
}

struct RecordBody {
  std::string_view array;
  size_t slot_bytes = 0;
  std::string_view tail;

  // As the writer laid them out. The record's own `slots` member is not filled.
  template <class Slot>
  std::vector<Slot> slots() const {
    return read_array<Slot>(array, slot_bytes);
  }

  // Of a tail with zeros between its fields. Empty if there are fewer.
  std::string field(size_t index) const {
    std::string_view rest = tail;
    for (; index > 0 && !rest.empty(); --index) rest.remove_prefix(std::min(rest.find('\0'), rest.size() - 1) + 1);
    return std::string(rest.substr(0, rest.find('\0')));
  }
};

}  // namespace cudawatch
