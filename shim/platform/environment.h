#pragma once
#include <string_view>

namespace cudawatch {

// Like setenv without overwriting, but safe while other threads read the environment.
void add_to_environment(const char* name, std::string_view value);

}  // namespace cudawatch
