#pragma once
// Conversions to UTF-8. None of them fails: printable() later escapes whatever is not valid.
#include <string>
#include <string_view>

namespace cudawatch {

void append_utf8(std::string& text, char32_t character);

// `bytes` start with a byte order mark, which is kept.
std::string from_utf16(std::string_view bytes);

// The JVM's encoding, in which a character beyond U+FFFF is two encoded surrogates.
std::string from_modified_utf8(std::string_view text);

}  // namespace cudawatch
