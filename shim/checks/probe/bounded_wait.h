#pragma once
#include <atomic>
#include <chrono>
#include <thread>

#include "shim/track/context.h"

namespace cudawatch {

// For waiting on the device. That may be waiting for the program, or be dead, so a wait gives up after a while, and
// later ones give up at once until there is progress.
class BoundedWait {
 public:
  explicit BoundedWait(const LiveContext& context) : context_(context) {}

  // False if it gave up.
  template <class Done>
  bool until(Done done) {
    using namespace std::chrono_literals;
    const auto deadline = std::chrono::steady_clock::now() + 5s;
    while (!done()) {
      if (stalled_ || context_.faulted) return false;
      if (std::chrono::steady_clock::now() > deadline) stalled_ = true;
      std::this_thread::sleep_for(100us);
    }
    return true;
  }

  void note_progress() { stalled_ = false; }

 private:
  const LiveContext& context_;
  std::atomic<bool> stalled_ = false;
};

}  // namespace cudawatch
