#include "shim/stacks/octave_stack.h"

#include <algorithm>

#include "core/hash.h"
#include "shim/stacks/octave_runtime.h"

namespace cudawatch::hosts {
namespace {

// The return address in the interpreter's innermost frame, if that frame is calling foreign code.
std::optional<uintptr_t> entry_from_octave(const Octave& octave, std::span<const NativeFrame> native) {
  for (const NativeFrame& frame : native) {
    if (!octave.holds(frame.return_address)) continue;
    return octave.calls_foreign_code_at(frame.return_address) ? std::optional(frame.return_address) : std::nullopt;
  }
  return std::nullopt;
}

// Unwinding is slow, so the answer for each native stack is kept.
bool was_called_by(Octave& octave, uint64_t native_key) {
  constexpr uint32_t yes = 1, no = 2;
  uint32_t answer = octave.known_stacks.find(native_key);
  if (answer == 0) {
    answer = entry_from_octave(octave, native_frames()) ? yes : no;
    octave.known_stacks.insert(native_key, answer);
  }
  return answer == yes;
}

}  // namespace

uint64_t octave_key(uint64_t native_key) {
  Octave* octave = Octave::loaded();
  if (octave == nullptr || !was_called_by(*octave, native_key)) return 0;
  uint64_t key = 0;
  for (const Octave::Frame& frame : octave->backtrace())
    key = hash_bytes(frame.function, hash_bytes(frame.file, mix(key, static_cast<uint64_t>(frame.line))));
  return key;
}

std::optional<OctaveFrames> octave_frames(std::span<const NativeFrame> native) {
  const Octave* octave = Octave::loaded();
  const std::optional<uintptr_t> entry = octave != nullptr ? entry_from_octave(*octave, native) : std::nullopt;
  if (!entry) return std::nullopt;
  OctaveFrames found{*entry};
  for (const Octave::Frame& frame : octave->backtrace()) {
    // The prompt and --eval have a frame with no name.
    if (frame.function.empty()) continue;
    found.frames.push_back({Language::octave, std::string(frame.function), std::string(frame.file),
                            frame.file.empty() ? 0 : static_cast<uint32_t>(std::max(frame.line, 0))});
  }
  return found;
}

std::string discover_octave() {
  return Octave::discover() ? ""
                            : "this Octave's frames cannot be read, so stacks lack .m lines; 7 to 10 are supported";
}

}  // namespace cudawatch::hosts
