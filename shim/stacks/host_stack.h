#pragma once
// Frames of the language that called into native code. No function here takes the GIL or calls CUDA.
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/stack.h"
#include "shim/stacks/native_frames.h"
#include "shim/stacks/python_stack.h"

namespace cudawatch::hosts {

// Identifies the calling thread's Python or Java frames. Runs on every launch, so it takes no lock and allocates
// nothing.
StackKey stack_key() noexcept;

// A native return address, or a host frame.
using MergedFrame = std::variant<uintptr_t, HostFrame>;

// The calling thread's host frames, placed among its `native` ones, innermost first. Called once for
// each new stack.
std::vector<MergedFrame> merge_frames(std::span<const NativeFrame> native);

// Looks for an interpreter or a JVM. Called before the first stack_key(), and again when modules have been loaded.
// Returns a sentence if one is there whose frames cannot be read, else nothing.
std::string discover();

}  // namespace cudawatch::hosts
