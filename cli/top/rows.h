#pragma once
// Text on its way to a terminal. Widths are in columns, as the locale counts them.
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cudawatch::top {

enum class Tone { plain, strong, faint, selected, good, note, warning, error };

struct Span {
  std::string text;  // printable
  Tone tone = Tone::plain;
};

struct Row {
  std::vector<Span> spans;
  size_t priority = 0;  // on a short screen, the rows with the highest go first
};
using Rows = std::vector<Row>;

// How much room there is, and what can be drawn in it.
struct Canvas {
  size_t width = 0;
  size_t height = 0;
  bool has_unicode = false;
};

void append(Rows& rows, const Rows& more);

// The `height` rows that matter most, in their order.
Rows fitted(Rows rows, size_t height);

std::string plain_text(const Rows& rows);

size_t columns_of(std::string_view value);

// The start that fits, with a question mark for each character that the locale cannot show.
std::wstring displayable(std::string_view value, size_t& columns_left);

// Broken at spaces where it has them.
std::vector<std::string> wrapped(std::string_view value, size_t width);

// A bar for each value, as tall as its share of the highest.
std::string sparkline(const std::vector<uint64_t>& values, const Canvas& canvas);

// A bar that is `share` full.
std::string gauge(double share, size_t width, const Canvas& canvas);

}  // namespace cudawatch::top
