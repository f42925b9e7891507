#pragma once
// What a kernel of ours says of one range of memory.
#include <array>
#include <cstdint>
#include <string>

namespace cudawatch::tally {

constexpr unsigned threads = 256;
constexpr uint64_t bytes_per_block = 65536;
constexpr uint32_t slots = 65536;

struct Tally {
  uint32_t ready;  // set last
  std::array<uint32_t, 5> sums;
  std::array<uint32_t, 2> maxima;
};

// A kernel's argument. Each Range begins with its `slot`, and with `end_block`: the blocks before that one, and after
// the last range's, read it.
template <class Range, size_t most>
struct Job {
  std::array<Range, most> ranges{};
  uint64_t results = 0;
};

// Makes a kernel of `body`, which adds to the block's Tally in `tallies`. It is given its range's address in %range,
// its block's number among that range's in %block, and %thread. It may use %p, %n and %x.
std::string module_of(std::string_view name, size_t job_bytes, size_t range_bytes, std::string_view body);

}  // namespace cudawatch::tally
