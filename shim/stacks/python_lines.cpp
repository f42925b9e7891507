#include "shim/stacks/python_lines.h"

namespace cudawatch::hosts {
namespace {

uint32_t as_line(int64_t line) { return line > 0 ? static_cast<uint32_t>(line) : 0; }

// Six bits a byte, least significant first; the lowest bit of the whole is the sign.
int64_t signed_varint(std::span<const uint8_t> bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size() && i < 6; ++i) {
    value |= uint64_t{bytes[i] & 63U} << (6 * i);
    if (!(bytes[i] & 64)) break;
  }
  const auto magnitude = static_cast<int64_t>(value >> 1);
  return value & 1 ? -magnitude : magnitude;
}

}  // namespace

// Pairs of a length in bytes and a change of line.
uint32_t line_in_310_table(std::span<const uint8_t> table, int first_line, int64_t instruction) {
  constexpr int8_t no_line = -128;
  int64_t line = first_line;
  int64_t end = 0;
  for (size_t i = 0; i + 1 < table.size(); i += 2) {
    const auto change = static_cast<int8_t>(table[i + 1]);
    end += table[i];
    if (change != no_line) line += change;
    if (2 * instruction < end) return change == no_line ? 0 : as_line(line);
  }
  return 0;
}

// Only the first byte of an entry has its top bit set. It holds the entry's form and its count of instructions.
uint32_t line_in_location_table(std::span<const uint8_t> table, int first_line, int64_t instruction) {
  enum Form { same_line = 10, two_lines_on = 12, no_columns = 13, long_form = 14, no_location = 15 };
  int64_t line = first_line;
  int64_t end = 0;
  for (size_t i = 0; i < table.size(); ++i) {
    if (!(table[i] & 128)) continue;
    const int form = (table[i] >> 3) & 15;
    if (form == no_columns || form == long_form) line += signed_varint(table.subspan(i + 1));
    if (form >= same_line && form <= two_lines_on) line += form - same_line;
    end += (table[i] & 7) + 1;
    if (instruction < end) return form == no_location ? 0 : as_line(line);
  }
  return 0;
}

}  // namespace cudawatch::hosts
