#pragma once
#include <chrono>
#include <cstddef>
#include <exception>
#include <string_view>

namespace cudawatch {

// Unlike write_all(), it waits if the watched program left a stream we share in non-blocking mode.
bool print(int descriptor, std::string_view bytes);

// One line on standard error, after "cudawatch: ".
void say(std::string_view sentence);
void say(const std::exception& error);

bool is_terminal(int descriptor);
bool wants_colour(int descriptor);

// Counts journals on standard error, if that is a terminal and they are many or slow.
class ProgressLine {
 public:
  void operator()(size_t done, size_t total);

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds interval{100};
  static constexpr size_t many = 32;

  Clock::time_point next_ = Clock::now() + interval;
  bool shown_ = false;
};

}  // namespace cudawatch
