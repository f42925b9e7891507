#pragma once
#include <atomic>

#include "core/libraries.h"

namespace cudawatch {

// The device memory that a process is using, for tests' limits. PyTorch and CuPy keep blocks from one test to the next,
// so their tensors count instead, unless those cannot be seen.
class MemoryMeter {
 public:
  // How far it has risen since the last reading. Two levels could not be compared, since the first tensor changes what
  // is counted.
  struct Reading {
    int64_t bytes = 0;
    int64_t peak_bytes = 0;
  };

  void count_allocation(Library owner, int64_t change) {
    from_driver_.add(change);
    bit_of(owner) != 0 ? note(with_blocks_, owner) : in_use_.add(change);
  }

  void count_tensor(Library pool, int64_t change) {
    if (bit_of(pool) == 0) return;
    note(with_tensors_, pool);
    in_use_.add(change);
  }

  Reading read() {
    const Reading from_driver = from_driver_.read(), in_use = in_use_.read();
    return (with_blocks_ & ~with_tensors_) != 0 ? from_driver : in_use;
  }

 private:
  struct Level {
    void add(int64_t change) {
      const int64_t now = bytes += change;
      for (int64_t old = peak_bytes; old < now && !peak_bytes.compare_exchange_weak(old, now);) continue;
    }
    Reading read() { return {bytes.exchange(0), peak_bytes.exchange(0)}; }

    std::atomic<int64_t> bytes = 0, peak_bytes = 0;
  };

  static unsigned bit_of(Library pool) { return pool == Library::pytorch ? 1 : pool == Library::cupy ? 2 : 0; }
  static void note(std::atomic<unsigned>& pools, Library pool) {
    if ((pools & bit_of(pool)) == 0) pools |= bit_of(pool);
  }

  Level from_driver_, in_use_;
  std::atomic<unsigned> with_blocks_ = 0, with_tensors_ = 0;
};

}  // namespace cudawatch
