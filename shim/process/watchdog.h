#pragma once
#include <atomic>
#include <mutex>

namespace cudawatch {

class Watch;

// The thread that looks for hangs, and keeps the journal's clock going while the program makes no call.
class Watchdog {
 public:
  explicit Watchdog(Watch& watch) : watch_(watch) {}

  void start();

  // Takes a last look.
  void stop();

 private:
  bool look(uint64_t elapsed_ns);
  void end_the_program();

  Watch& watch_;
  std::atomic<bool> has_started_ = false;
  std::mutex mutex_;
  bool has_stopped_ = false;
};

}  // namespace cudawatch
