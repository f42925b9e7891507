#pragma once
#include <cstdint>
#include <span>
#include <vector>

#include "core/model/flat_map.h"
#include "shim/stacks/native_frames.h"

namespace cudawatch {

// Recognises a thread's native stacks without unwinding them again. It remembers where on the stack each return
// address lay, and checks those words from the innermost out: each match shows where the next one must be.
//
// A stack is remembered in pieces, one for each page. A framework's thousands of stacks are then made of few pieces,
// and the outer ones, which nearly all of them share, stay in the cache. What lies below a limit is one piece, known by
// its length, and so shared by every caller beyond the limit.
class Unwinder {
 public:
  static constexpr uintptr_t page_bytes = 4096;

  Unwinder() = default;
  ~Unwinder() { clear(); }
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;

  // Differs between stacks, and is the same each time for one stack. `epoch` moves when code is unloaded. It covers the
  // callers of the frame at `base`, which must be a live __builtin_frame_address(0), and if `limit` is given, only up
  // to the one that holds that address.
  uint64_t key(uint64_t epoch, uintptr_t base, uintptr_t limit = 0);

  // How often a stack was not recognised.
  uint64_t unwinds() const { return unwinds_; }

 private:
  // A piece is a run of steps, and starts where the one before it ended. Pieces that begin alike share those steps.
  struct Step {
    uintptr_t value = 0;       // a return address; in the last step, the piece's hash
    uint32_t offset = 0;       // from the piece's start; in the last step, of the next piece, or 0 if there is none
    uint32_t alternative = 0;  // where to go on if this word differs, or `last_step`
  };

  uint64_t learn(uintptr_t base, uintptr_t limit);
  void remember(uint64_t root, std::span<const Step> piece);
  void clear();

  uint64_t epoch_ = 0;
  std::vector<Step> steps_;
  FlatMap<uint32_t> first_steps_;  // by where the piece starts, and the return address there
  uint64_t unwinds_ = 0;
};

}  // namespace cudawatch
