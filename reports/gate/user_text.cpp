#include "reports/gate/user_text.h"

#include <algorithm>
#include <array>

#include "core/text.h"
#include "core/unicode.h"

namespace cudawatch {

void refuse_line(std::string_view file, size_t line, std::string_view cause) {
  throw FileError(printable(text("{}:{}: {}", file, line, cause)));
}

std::string plain_text(std::string_view bytes, std::string_view file) {
  std::string converted;
  // PowerShell redirects in UTF-16.
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) bytes = converted = from_utf16(bytes);

  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> replacements{
      {{"\r\n", "\n"}, {"\r", "\n"}, {"\xef\xbb\xbf", ""}, {"\xe2\x80\x8b", ""}, {"\xc2\xa0", " "}}};
  std::string plain;
  plain.reserve(bytes.size());
  while (!bytes.empty()) {
    if (bytes[0] == '\0') {
      refuse_line(file, 1 + std::count(plain.begin(), plain.end(), '\n'), "holds a zero byte; save it as UTF-8 text");
    }
    std::pair step{bytes.substr(0, 1), bytes.substr(0, 1)};
    if (bytes[0] == '\r' || static_cast<unsigned char>(bytes[0]) >= 0x80) {
      const auto found = std::find_if(replacements.begin(), replacements.end(),
                                      [&](const auto& replacement) { return bytes.starts_with(replacement.first); });
      if (found != replacements.end()) step = *found;
    }
    plain += step.second;
    bytes.remove_prefix(step.first.size());
  }
  return plain;
}

}  // namespace cudawatch
