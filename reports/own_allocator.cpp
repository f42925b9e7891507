#include "reports/own_allocator.h"

#include <algorithm>
#include <cctype>

#include "core/text.h"

namespace cudawatch {
namespace {

bool is_named_like_an_allocator(const Place& place) {
  std::string name = without_template_arguments(place.function);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  constexpr std::string_view words[] = {"alloc", "pool", "arena", "heap"};
  return std::ranges::any_of(words, [&](std::string_view word) { return contains(name, word); });
}

}  // namespace

size_t caller_of_allocator(std::span<const StackFrame> frames, size_t site) {
  // Otherwise the allocator is a library's, and the site is its caller already.
  const bool calls_nvtx =
      std::ranges::all_of(frames.first(site), [](const StackFrame& frame) { return frame.library == Library::cuda; });
  if (!calls_nvtx || frames[site].place->function.empty()) return site;
  for (size_t i = site + 1; i < frames.size(); ++i) {
    if (!frames[i].is_users()) continue;
    site = i;
    if (!is_named_like_an_allocator(*frames[i].place)) break;
  }
  return site;
}

}  // namespace cudawatch
