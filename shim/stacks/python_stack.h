#pragma once
// The calling thread's Python frames. They stand still while it is in native code, so reading them needs no GIL.
#include <cstdint>
#include <vector>

#include "core/stack.h"
#include "shim/stacks/host_object.h"

namespace cudawatch::hosts {

// The frames that one call of _PyEval_EvalFrameDefault is running, innermost first.
struct PythonGroup {
  std::vector<HostFrame> frames;
  uintptr_t anchor = 0;  // the address of a local variable of that call; 0 if unknown
};

struct StackKey {
  uint64_t frames = 0;   // a hash of them, lines included; 0 if there are none
  uint64_t layer = 0;    // which of PyTorch's layers are running; see StepFinder
  uintptr_t anchor = 0;  // that of the innermost PythonGroup
};

StackKey python_key() noexcept;
std::vector<PythonGroup> python_groups();

// The threading.Thread that is running; null if there is none.
Object python_thread_object();

// Tells whether Python has been entered since an earlier call on this thread. Null if there is no frame.
const void* python_frame() noexcept;

// The address of the innermost of PyTorch's layers that is running, or 0.
uint64_t innermost_layer() noexcept;

}  // namespace cudawatch::hosts
