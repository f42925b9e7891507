#include "cli/top/rows.h"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cwchar>

namespace cudawatch::top {
namespace {

struct Glyph {
  wchar_t character;
  size_t columns;
};

Glyph take_glyph(std::string_view& value) {
  const char* next = value.data();
  const auto character = static_cast<wchar_t>(utf8::next(next, value.data() + value.size()));
  value.remove_prefix(next - value.data());
  const int columns = wcwidth(character);
  return columns < 0 ? Glyph{L'?', 1} : Glyph{character, static_cast<size_t>(columns)};
}

// The length in bytes of the start that fits, which is at least one character.
size_t bytes_that_fit(std::string_view value, size_t width) {
  std::string_view rest = value;
  for (size_t used = 0; !rest.empty();) {
    const size_t bytes = value.size() - rest.size();
    used += take_glyph(rest).columns;
    if (used > width && bytes > 0) return bytes;
  }
  return value.size();
}

}  // namespace

void append(Rows& rows, const Rows& more) { rows.insert(rows.end(), more.begin(), more.end()); }

Rows fitted(Rows rows, size_t height) {
  if (rows.size() <= height) return rows;
  std::vector<std::pair<size_t, size_t>> order;
  order.reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) order.emplace_back(rows[i].priority, i);
  std::sort(order.begin(), order.end());
  Rows kept;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (std::pair(rows[i].priority, i) < order[height]) kept.push_back(std::move(rows[i]));
  }
  return kept;
}

std::string plain_text(const Rows& rows) {
  std::string all;
  for (const Row& row : rows) {
    for (const Span& span : row.spans) all += span.text;
    all.erase(all.find_last_not_of(' ') + 1);
    all += '\n';
  }
  return all;
}

size_t columns_of(std::string_view value) {
  size_t columns = 0;
  while (!value.empty()) columns += take_glyph(value).columns;
  return columns;
}

std::wstring displayable(std::string_view value, size_t& columns_left) {
  std::wstring shown;
  while (!value.empty() && columns_left > 0) {
    const Glyph glyph = take_glyph(value);
    shown += glyph.columns <= columns_left ? glyph.character : L' ';
    columns_left -= std::min(glyph.columns, columns_left);
  }
  return shown;
}

std::vector<std::string> wrapped(std::string_view value, size_t width) {
  std::vector<std::string> lines;
  while (!value.empty()) {
    size_t end = bytes_that_fit(value, width);
    const size_t space = value.rfind(' ', end);
    if (end < value.size() && space != std::string_view::npos && space > 0) end = space;
    lines.emplace_back(value.substr(0, end));
    value.remove_prefix(std::min(value.find_first_not_of(' ', end), value.size()));
  }
  return lines;
}

std::string sparkline(const std::vector<uint64_t>& values, const Canvas& canvas) {
  // A full block would touch the row above.
  constexpr std::array blocks{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇"};
  constexpr std::array letters{" ", "_", ".", ":", "-", "=", "+", "#"};
  uint64_t highest = 1;
  for (const uint64_t value : values) highest = std::max(highest, value);
  std::string line;
  for (const uint64_t value : values) {
    const double share = static_cast<double>(value) / static_cast<double>(highest);
    line += (canvas.has_unicode ? blocks : letters)[static_cast<size_t>(std::ceil(share * (blocks.size() - 1)))];
  }
  return line;
}

std::string gauge(double share, size_t width, const Canvas& canvas) {
  const auto filled = static_cast<size_t>(std::lround(std::clamp(share, 0.0, 1.0) * static_cast<double>(width)));
  std::string bar;
  for (size_t i = 0; i < width; ++i) bar += i < filled ? (canvas.has_unicode ? "■" : "#") : ".";
  return bar;
}

}  // namespace cudawatch::top
