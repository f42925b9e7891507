#pragma once
#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cudawatch {

constexpr uint64_t KiB = 1024;
constexpr uint64_t MiB = 1024 * KiB;
constexpr uint64_t GiB = 1024 * MiB;

std::string vtext(fmt::string_view pattern, fmt::format_args args);

// fmt::format, with the formatter compiled once instead of in every file.
template <class... Args>
std::string text(fmt::format_string<Args...> pattern, Args&&... args) {
  return vtext(pattern, fmt::make_format_args(args...));
}

// "512 B", "4 GiB", "250.5 MiB".
std::string size_text(uint64_t bytes);

// "3.5 ms", "2.25 s", "12 min".
std::string duration_text(uint64_t ns);

// "1 launch", "3 launches"; without a plural, an s is added.
std::string count_text(uint64_t count, std::string_view singular, std::string_view plural = {});

inline bool contains(std::string_view value, std::string_view part) { return value.find(part) != value.npos; }

std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view trim(std::string_view value);
std::string lowercase(std::string_view value);
std::string_view base_name(std::string_view path);

// The trimmed parts between separators, empty ones included.
std::vector<std::string_view> split(std::string_view value, char separator);

// The words, quoted where a shell needs it. Baselines hold this text, so the quoting must not change.
std::string shell_command(std::vector<std::string> words);

// One line of valid UTF-8 that is safe on a terminal: control characters and stray bytes become \xNN.
std::string printable(std::string_view value);

// At most `bytes` long, ending in "..." if it was cut, and never inside a character.
std::string clipped(std::string_view value, size_t bytes);

}  // namespace cudawatch
