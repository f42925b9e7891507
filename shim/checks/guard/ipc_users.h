#pragma once
#include <atomic>
#include <cstdint>

namespace cudawatch {

// Whether one of the user's own modules imports a call that exports IPC handles. A program with static cudart shows
// no such import, and frameworks are passed over, since they all have one and seldom use it.
class IpcUsers {
 public:
  // Call with no lock held.
  bool any();

 private:
  std::atomic<uint64_t> loads_seen_ = 0;
  std::atomic<bool> found_ = false;
};

}  // namespace cudawatch
