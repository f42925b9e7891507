// Not iconv: it loads its converters at run time, and slim containers leave them out.
#include "core/unicode.h"

#include <endian.h>
#include <utf8.h>

#include <cstring>

namespace cudawatch {
namespace {

std::string utf8_of(std::u16string units) {
  // utfcpp would read past the end for the other half of the pair.
  while (!units.empty() && (units.back() & 0xfc00) == 0xd800) units.pop_back();
  std::string text;
  utf8::unchecked::utf16to8(units.begin(), units.end(), std::back_inserter(text));
  return text;
}

}  // namespace

void append_utf8(std::string& text, char32_t character) {
  utf8::unchecked::append(character, std::back_inserter(text));
}

std::string from_utf16(std::string_view bytes) {
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), units.size() * 2);
  for (char16_t& unit : units) unit = bytes[0] == '\xfe' ? be16toh(unit) : le16toh(unit);
  return utf8_of(std::move(units));
}

std::string from_modified_utf8(std::string_view text) {
  // The padding keeps the decoder in bounds if the last character is cut short.
  const std::string padded = std::string(text).append(3, '\0');
  std::u16string units;
  utf8::unchecked::utf8to16(padded.begin(), padded.end() - 3, std::back_inserter(units));
  std::erase(units, 0);  // a zero would end a field in the journal
  return utf8_of(std::move(units));
}

}  // namespace cudawatch
