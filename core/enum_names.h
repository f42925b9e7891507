#pragma once
#include <cstddef>
#include <string_view>

namespace cudawatch {

// A newer cudawatch's journal may hold a value that `names` lacks.
template <class Names, class Enum>
constexpr std::string_view name_in(const Names& names, Enum value, std::string_view otherwise = "unknown") {
  const auto index = static_cast<size_t>(value);
  return index < names.size() ? names[index] : otherwise;
}

}  // namespace cudawatch
