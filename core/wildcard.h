#pragma once
#include <string>
#include <string_view>

namespace cudawatch {

// Whether all of `name` matches. Only * and ? are special, since C++ names are full of brackets; ? is one byte.
bool matches_wildcard(std::string_view pattern, const std::string& name);

}  // namespace cudawatch
