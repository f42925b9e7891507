#include "core/text.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <array>

namespace cudawatch {
namespace {

// Terminals obey the C0 and C1 controls, and XML refuses the last two.
bool is_printable(char32_t code) {
  return code >= 0x20 && (code < 0x7f || code >= 0xa0) && code != 0xfffe && code != 0xffff;
}

std::string shell_word(const std::string& word) {
  constexpr std::string_view special = " \t\n'\"\\$`&|;<>()*?[]{}#~!";
  if (!word.empty() && word.find_first_of(special) == std::string::npos) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::string vtext(fmt::string_view pattern, fmt::format_args args) { return fmt::vformat(pattern, args); }

std::string size_text(uint64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1023.95; ++unit) value /= 1024;
  std::string number = value < 100 ? text("{:.2f}", value) : text("{:.1f}", value);
  number.erase(number.find_last_not_of('0') + 1);
  if (number.back() == '.') number.pop_back();
  return text("{} {}", number, units[unit]);
}

std::string duration_text(uint64_t ns) {
  const double seconds = static_cast<double>(ns) / 1e9;
  if (seconds < 1) return text("{:.1f} ms", seconds * 1e3);
  if (seconds < 600) return text("{:.2f} s", seconds);
  return seconds < 7200 ? text("{:.0f} min", seconds / 60) : text("{:.1f} h", seconds / 3600);
}

std::string count_text(uint64_t count, std::string_view singular, std::string_view plural) {
  if (count == 1) return text("1 {}", singular);
  return plural.empty() ? text("{} {}s", count, singular) : text("{} {}", count, plural);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string_view trim(std::string_view value) {
  constexpr std::string_view blanks = " \t\r\n";
  value.remove_prefix(std::min(value.find_first_not_of(blanks), value.size()));
  return value.substr(0, value.find_last_not_of(blanks) + 1);
}

std::string lowercase(std::string_view value) {
  std::string lower(value);
  // Not tolower: the watched program chooses the locale.
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string_view base_name(std::string_view path) { return path.substr(path.find_last_of('/') + 1); }

std::vector<std::string_view> split(std::string_view value, char separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const size_t end = value.find(separator);
    parts.push_back(trim(value.substr(0, end)));
    if (end == std::string_view::npos) return parts;
    value.remove_prefix(end + 1);
  }
}

std::string shell_command(std::vector<std::string> words) {
  for (std::string& word : words) word = shell_word(word);
  return join(words, " ");
}

std::string printable(std::string_view value) {
  std::string safe;
  safe.reserve(value.size());
  const auto escape = [&](char byte) { safe += text("\\x{:02x}", static_cast<unsigned>(static_cast<uint8_t>(byte))); };
  for (const char* at = value.begin(); at != value.end();) {
    for (const char* invalid = utf8::find_invalid(at, value.end()); at != invalid;) {
      const char* start = at;
      if (is_printable(utf8::unchecked::next(at))) {
        safe.append(start, at);
      } else {
        std::for_each(start, at, escape);
      }
    }
    if (at != value.end()) escape(*at++);
  }
  return safe;
}

std::string clipped(std::string_view value, size_t bytes) {
  if (value.size() <= bytes) return std::string(value);
  size_t end = bytes - 3;
  while (end > 0 && (static_cast<unsigned char>(value[end]) & 0xc0) == 0x80) --end;
  return std::string(value.substr(0, end)) + "...";
}

}  // namespace cudawatch
