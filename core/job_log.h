#pragma once
// Any report or message may be printed to a CI job's log, where GitHub's runner obeys "::" at the start of a line and
// "##[" anywhere in one.
#include <string>
#include <string_view>

namespace cudawatch {

// How a format spells the two characters in another way.
struct LogEscapes {
  std::string_view bracket;
  std::string_view colon;
};
constexpr LogEscapes plain_escapes{"\\x5b", "\\x3a"};
constexpr LogEscapes json_escapes{"\\u005b", "\\u003a"};
constexpr LogEscapes xml_escapes{"&#91;", "&#58;"};

std::string inert_in_logs(std::string output, const LogEscapes& escapes);

}  // namespace cudawatch
