#include "core/job_log.h"

namespace cudawatch {

std::string inert_in_logs(std::string output, const LogEscapes& escapes) {
  const std::string_view whole = output;
  std::string inert;
  size_t copied = 0;
  const auto replace = [&](size_t at, std::string_view escape) {
    inert.append(whole.substr(copied, at - copied)).append(escape);
    copied = at + 1;
  };
  bool starts_line = true;
  for (size_t at = 0; at < whole.size(); ++at) {
    const char c = whole[at];
    if (c == '[' && whole.substr(0, at).ends_with("##")) replace(at, escapes.bracket);
    if (c == ':' && starts_line && whole.substr(at).starts_with("::")) replace(at, escapes.colon);
    // The runner trims Unicode spaces too, so all that is not ASCII counts as space.
    const bool visible = c > ' ' && c < '\x7f';
    starts_line = c == '\n' || (starts_line && !visible);
  }
  if (copied == 0) return output;
  inert.append(whole.substr(copied));
  return inert;
}

}  // namespace cudawatch
