#pragma once
// The .m functions that called a MEX or .oct file on this thread. Octave's interpreter is not thread-safe, and its
// call stack is whole only between its own steps. So it is asked only where it has itself just called foreign code.
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/stack.h"
#include "shim/stacks/native_frames.h"

namespace cudawatch::hosts {

// Identifies those functions and their lines; 0 if there are none. `native_key` identifies the thread's native stack.
// Unlike the other hosts' keys it allocates, but only in a process that has Octave.
uint64_t octave_key(uint64_t native_key);

struct OctaveFrames {
  uintptr_t entry = 0;            // the return address of the interpreter's call
  std::vector<HostFrame> frames;  // innermost first
};

std::optional<OctaveFrames> octave_frames(std::span<const NativeFrame> native);

// Returns a sentence if Octave is there and its frames cannot be read.
std::string discover_octave();

}  // namespace cudawatch::hosts
