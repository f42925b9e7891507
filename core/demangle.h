#pragma once
#include <optional>
#include <string>

namespace cudawatch {

// Empty if the symbol is malformed, or too long before or after. It needs next to none of the caller's stack.
std::optional<std::string> demangle(const char* symbol);

}  // namespace cudawatch
