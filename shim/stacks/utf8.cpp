#include "shim/stacks/utf8.h"

#include <cstdint>

namespace cudawatch::hosts {
namespace {

// The UTF-16 surrogate encoded at the start of `text`, or 0.
char32_t surrogate_at(std::string_view text) {
  if (text.size() < 3 || static_cast<uint8_t>(text[0]) != 0xed || static_cast<uint8_t>(text[1]) < 0xa0) return 0;
  return 0xd000 | (text[1] & 63) << 6 | (text[2] & 63);
}

}  // namespace

void append_utf8(std::string& text, char32_t character) {
  constexpr uint8_t lead_bits[] = {0x00, 0xc0, 0xe0, 0xf0};
  const int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  text += static_cast<char>(lead_bits[following] | character >> (6 * following));
  for (int i = following - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((character >> (6 * i)) & 63));
}

std::string from_modified_utf8(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const char32_t high = surrogate_at(text);
    const char32_t low = high ? surrogate_at(text.substr(3)) : 0;
    if (high < 0xdc00 && low >= 0xdc00) {
      append_utf8(result, 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00));
      text.remove_prefix(6);
    } else {
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace cudawatch::hosts
