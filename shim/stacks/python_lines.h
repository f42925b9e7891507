#pragma once
// Decoders of co_linetable. PyCode_Addr2Line is no substitute: it is not promised to work without the GIL.
#include <cstdint>
#include <span>

namespace cudawatch::hosts {

// Both give the line of the instruction with that index, or 0 if it has none.
uint32_t line_in_310_table(std::span<const uint8_t> table, int first_line, int64_t instruction);
uint32_t line_in_location_table(std::span<const uint8_t> table, int first_line, int64_t instruction);

}  // namespace cudawatch::hosts
