#pragma once
#include <string>
#include <string_view>

namespace cudawatch::hosts {

void append_utf8(std::string& text, char32_t character);

// The JVM spells a character beyond U+FFFF as two encoded surrogates.
std::string from_modified_utf8(std::string_view text);

}  // namespace cudawatch::hosts
