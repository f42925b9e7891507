#include "core/scope.h"

#include "core/text.h"

namespace cudawatch {

std::string scope_text(std::string_view stored, std::string_view test) {
  const std::string_view of_process = stored.substr(0, stored.find(scope_divider));
  const std::string_view of_thread = stored.substr(std::min(stored.size(), of_process.size() + 1));
  std::vector<std::string> parts;
  for (const std::string_view part : {of_process, contains(stored, test) ? "" : test, of_thread}) {
    if (!part.empty()) parts.emplace_back(part);
  }
  return join(parts, scope_separator);
}

}  // namespace cudawatch
