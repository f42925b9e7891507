#include "core/wildcard.h"

#include <fnmatch.h>

#include <clocale>

namespace cudawatch {

bool matches_wildcard(std::string_view pattern, const std::string& name) {
  std::string escaped;
  for (const char c : pattern) {
    if (c == '[' || c == '\\') escaped += '\\';
    escaped += c;
  }
  // In the watched program's locale, fnmatch could load a converter or refuse the name.
  static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  const locale_t programs = uselocale(c_locale);
  const bool matches = fnmatch(escaped.c_str(), name.c_str(), 0) == 0;
  uselocale(programs);
  return matches;
}

}  // namespace cudawatch
