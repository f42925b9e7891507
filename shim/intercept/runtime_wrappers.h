#pragma once
#include <string_view>

namespace cudawatch {

constexpr std::string_view runtime_library = "libcudart";
constexpr std::string_view cupti_library = "libcupti";

// One of the two above if we export a wrapper of that name for it; otherwise empty.
std::string_view library_of_wrapper(std::string_view symbol);

}  // namespace cudawatch
