#include "shim/stacks/unwinder.h"

#include <atomic>

#include "core/hash.h"

namespace cudawatch {
namespace {

constexpr uint32_t last_step = UINT32_MAX;
constexpr size_t longest_piece = 32;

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

// Empty unless every frame has one.
std::vector<uintptr_t> slots_of(std::span<const NativeFrame> frames, uintptr_t floor) {
  std::vector<uintptr_t> slots;
  for (const NativeFrame& frame : frames) {
    if (slots.emplace_back(slot_of(frame, std::exchange(floor, frame.stack_pointer))) == 0) return {};
  }
  return slots;
}

// Complemented, so that a length is never taken for an address.
uintptr_t first_root(uintptr_t base, uintptr_t limit) { return limit != 0 ? ~(limit - base) : base; }

}  // namespace

uint64_t Unwinder::key(uint64_t epoch, uintptr_t base, uintptr_t limit) {
  if (limit <= base) limit = 0;  // it is on another stack
  if (epoch != epoch_) {
    clear();
    epoch_ = epoch;
  }
  uint64_t key = epoch;
  size_t frames = 0;
  for (uintptr_t start = base, root = first_root(base, limit); const uint32_t *first = first_steps_.find(root);) {
    const Step* step = &steps_[*first];
    while (step->alternative != last_step) {
      if (word_at(start + step->offset) == step->value) [[likely]] {
        ++step, ++frames;
      } else if (step->alternative != 0) {
        step = &steps_[step->alternative];
      } else {
        break;
      }
    }
    if (step->alternative != last_step) break;
    key = mix(key, step->value);
    if (step->offset == 0 || frames >= most_native_frames) return key;
    start += step->offset;
    root = mix(start, word_at(start));
  }
  return learn(base, limit);
}

[[gnu::noinline]] uint64_t Unwinder::learn(uintptr_t base, uintptr_t limit) {
  ++unwinds_;
  if (steps_.size() > most_steps ||
      (steps_.size() > steps_always_allowed && steps_in_process.load() > most_steps_in_process)) {
    clear();
  }
  // Enough to finish the last piece and see what follows it.
  std::vector<NativeFrame> frames = native_frames(most_native_frames + 2 * longest_piece);
  frames.erase(frames.begin(), std::ranges::find_if(frames, [&](auto& frame) { return frame.stack_pointer > base; }));
  if (limit != 0) std::erase_if(frames, [&](const NativeFrame& frame) { return frame.stack_pointer > limit; });
  const std::vector<uintptr_t> slots = slots_of(frames, base);

  uint64_t key = epoch_;
  if (slots.empty()) {
    for (const NativeFrame& frame : frames) key = mix(key, frame.return_address);
    return key;
  }
  std::vector<Step> piece;
  uintptr_t start = base, root = first_root(base, limit);
  for (size_t at = 0; at < std::min(slots.size(), most_native_frames); piece.clear()) {
    uint64_t hash = 0;
    for (bool goes_on = true; goes_on && at < slots.size(); ++at) {
      hash = mix(hash, frames[at].return_address);
      piece.push_back({frames[at].return_address, static_cast<uint32_t>(slots[at] - start)});
      goes_on = limit != 0 || (slots[at] / page_bytes == start / page_bytes && piece.size() < longest_piece);
    }
    piece.push_back({hash, at < slots.size() ? piece.back().offset : 0, last_step});
    remember(root, piece);
    key = mix(key, hash);
    start = slots[at - 1];
    root = mix(start, frames[at - 1].return_address);
  }
  return key;
}

void Unwinder::remember(uint64_t root, std::span<const Step> piece) {
  const auto end = static_cast<uint32_t>(steps_.size());
  if (const uint32_t* first = first_steps_.find(root)) {
    for (Step* step = &steps_[*first];;) {
      if (step->alternative == last_step || piece.size() == 1) return;
      // A frame that is aligned, or whose size varies, can put different slots after the same addresses.
      if (step->value == piece.front().value && step->offset == piece.front().offset) {
        ++step;
        piece = piece.subspan(1);
      } else if (step->alternative != 0) {
        step = &steps_[step->alternative];
      } else {
        step->alternative = end;
        break;
      }
    }
  } else {
    first_steps_.add(root, end);
  }
  steps_.insert(steps_.end(), piece.begin(), piece.end());
  steps_in_process += piece.size();
}

void Unwinder::clear() {
  steps_in_process -= steps_.size();
  steps_ = std::vector<Step>();
  first_steps_ = {};
}

}  // namespace cudawatch
