#include "shim/stacks/host_stack.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "core/text.h"
#include "shim/platform/modules.h"
#include "shim/stacks/autograd.h"
#include "shim/stacks/java_runtime.h"
#include "shim/stacks/java_stack.h"
#include "shim/stacks/octave_stack.h"
#include "shim/stacks/python_runtime.h"

namespace cudawatch::hosts {
namespace {

// The position of the native frame that holds the variable at `anchor`. Unlike a symbol's address range, this also
// finds an evaluation loop that the compiler split into hot and cold parts, inlined or made of tail calls.
std::optional<size_t> frame_holding(std::span<const NativeFrame> frames, uintptr_t anchor) {
  for (size_t i = 0; i + 1 < frames.size(); ++i) {
    if (frames[i].stack_pointer <= anchor && anchor < frames[i + 1].stack_pointer) return i;
  }
  return std::nullopt;
}

void append(std::vector<MergedFrame>& merged, std::span<const NativeFrame> frames) {
  for (const NativeFrame& frame : frames) merged.emplace_back(frame.return_address);
}

void append(std::vector<MergedFrame>& merged, std::vector<HostFrame>& frames) {
  std::move(frames.begin(), frames.end(), std::back_inserter(merged));
}

}  // namespace

StackKey stack_key() noexcept {
  StackKey key = python_key();
  key.frames = key_with_backward_caller(key.frames);
  if (has_jvm()) key.frames ^= java_key();
  return key;
}

std::vector<MergedFrame> merge_frames(std::span<const NativeFrame> native) {
  std::vector<PythonGroup> groups = python_groups();
  std::vector<HostFrame> lent = frames_of_backward_caller(groups);
  std::vector<HostFrame> java = java_frames();
  const std::optional<OctaveFrames> octave = octave_frames(native);
  // Unwinding ends in the JVM's generated code, which the Java frames describe.
  while (!java.empty() && !native.empty() && !module_at(native.back().return_address)) {
    native = native.first(native.size() - 1);
  }

  std::vector<MergedFrame> merged;
  auto waiting = groups.begin();  // the first group not yet copied
  for (auto group = groups.begin(); group != groups.end(); ++group) {
    const std::optional<size_t> place = frame_holding(native, group->anchor);
    if (!place) continue;
    append(merged, native.first(*place));
    native = native.subspan(*place);
    for (; waiting <= group; ++waiting) append(merged, waiting->frames);
  }
  append(merged, native);
  append(merged, java);
  // These lie beyond the end of a native stack that was cut short.
  for (; waiting != groups.end(); ++waiting) append(merged, waiting->frames);
  append(merged, lent);
  if (octave) {
    const auto is_entry = [&](const MergedFrame& frame) {
      return std::holds_alternative<uintptr_t>(frame) && std::get<uintptr_t>(frame) == octave->entry;
    };
    merged.insert(std::ranges::find_if(merged, is_entry), octave->frames.begin(), octave->frames.end());
  }
  return merged;
}

std::string discover() {
  std::vector<std::string> troubles{discover_python(), discover_java(), discover_octave()};
  std::erase(troubles, "");
  return join(troubles, "; ");
}

}  // namespace cudawatch::hosts
