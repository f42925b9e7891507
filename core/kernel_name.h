#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "core/journal/records.h"

namespace cudawatch {

struct Signature {
  std::string name;                     // "vector_add<float>"
  std::vector<std::string> parameters;  // "float const*"; empty for extern "C" kernels
};

// Demangles a symbol. One that is not mangled, or too large, comes back as the name.
Signature signature_of(const std::string& symbol);

// A name short enough for a sentence: long template arguments become "<...>", and ABI tags, such as numba's, go.
std::string short_name(std::string_view tagged);

bool is_nccl_kernel(std::string_view symbol);

// "<<<(1,68360,1), (1024,1,1)>>>", with shared bytes and cluster when there are any.
std::string shape_text(const LaunchShape& shape);

}  // namespace cudawatch
