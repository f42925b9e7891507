#pragma once
// The driver's error log. It often has a sentence about why a call failed, and then "Returning 1 (...) from cuX".
#include <array>
#include <cstdint>
#include <string_view>

namespace cudawatch {

// The sentence about one thread's latest failure.
class DriverSentence {
 public:
  void clear() { size_ = 0; }
  void hear(std::string_view line);
  std::string_view words() const { return {characters_.data(), size_}; }

 private:
  uint16_t size_ = 0;
  bool has_returned_ = false;
  std::array<char, 400> characters_{};
};

// From now on each thread's DriverSentence hears of its failures. That adds nothing to the log, and takes nothing from
// the program's own readers. A driver older than CUDA 12.9 has no log.
void listen_to_driver_log();

}  // namespace cudawatch
