#include "shim/stacks/unwinder.h"

#include <atomic>

#include "core/hash.h"
#include "shim/stacks/native_frames.h"

namespace cudawatch {
namespace {

constexpr uint32_t last_step = UINT32_MAX;

// 16 bytes each: 2 MiB for a thread and 6 MiB for all of them. A thread that is over either starts afresh.
constexpr size_t most_steps = 1 << 17;
constexpr size_t most_steps_in_process = 3 << 17;
constexpr size_t steps_always_allowed = 1024;
std::atomic<size_t> steps_in_process = 0;

__attribute__((no_sanitize("address", "thread"))) inline uintptr_t word_at(uintptr_t address) {
  return *reinterpret_cast<const volatile uintptr_t*>(address);
}

// Where a frame's return address lies, at or above `floor`; 0 if it is not there as it is, as after a signal.
uintptr_t slot_of(const NativeFrame& frame, uintptr_t floor) {
  constexpr uintptr_t largest_frame = 1 << 20;
  if (frame.stack_pointer - floor > largest_frame) return 0;
  for (uintptr_t slot = frame.stack_pointer - sizeof slot; slot >= floor; slot -= sizeof slot) {
    if (word_at(slot) == frame.return_address) return slot;
  }
  return 0;
}

}  // namespace

[[gnu::noinline]] uint64_t Unwinder::key(uint64_t epoch) {
  const auto base = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (epoch != epoch_) {
    clear();
    epoch_ = epoch;
  }
  if (const auto root = roots_.find(base); root != roots_.end()) {
    for (const Step* step = &steps_[root->second];;) {
      if (step->offset == last_step) return step->value;
      if (word_at(base + step->offset) == step->value) {
        ++step;
      } else if (step->alternative != 0) {
        step = &steps_[step->alternative];
      } else {
        break;
      }
    }
  }
  const uint64_t learned = learn(base);
  asm volatile("");  // a tail call would give up the frame that `base` points into
  return learned;
}

uint64_t Unwinder::learn(uintptr_t base) {
  std::vector<Step> path;
  uint64_t key = epoch_;
  bool placed = true;
  uintptr_t floor = base;
  for (const NativeFrame& frame : native_frames()) {
    if (path.empty() && frame.stack_pointer <= base) continue;
    const uintptr_t slot = placed ? slot_of(frame, floor) : 0;
    placed = slot != 0;
    floor = frame.stack_pointer;
    key = mix(key, frame.return_address);
    path.push_back({frame.return_address, static_cast<uint32_t>(slot - base)});
  }
  if (!placed || path.empty()) return key;
  path.push_back({key, last_step});

  if (steps_.size() + path.size() > most_steps ||
      (steps_.size() > steps_always_allowed && steps_in_process.load() > most_steps_in_process)) {
    clear();
  }
  const auto start = static_cast<uint32_t>(steps_.size());
  auto rest = path.begin();
  if (const auto [root, is_new] = roots_.try_emplace(base, start); !is_new) {
    for (Step* step = &steps_[root->second];;) {
      // A frame whose size varies can put different slots after the same addresses.
      if (step->offset != rest->offset || step->offset == last_step) return key;
      if (step->value == rest->value) {
        ++step, ++rest;
      } else if (step->alternative != 0) {
        step = &steps_[step->alternative];
      } else {
        step->alternative = start;
        break;
      }
    }
  }
  steps_.insert(steps_.end(), rest, path.end());
  steps_in_process += steps_.size() - start;
  return key;
}

void Unwinder::clear() {
  steps_in_process -= steps_.size();
  steps_ = std::vector<Step>();
  roots_.clear();
}

}  // namespace cudawatch
