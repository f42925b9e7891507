#pragma once
// PyTorch runs backward() on threads of its own, which have no Python frames, while the caller waits. Another thread's
// frames cannot be read safely, but the caller's last use of CUDA, to seed the gradient, is already inside backward().
// So those frames are kept, and lent to the autograd threads until Python next uses CUDA from anywhere else.
// The caller's scope is lent with them.
#include <cstdint>
#include <vector>

#include "shim/stacks/python_stack.h"

namespace cudawatch::hosts {

bool is_autograd_thread();

// Takes the calling thread's python_key().frames. On an autograd thread, the result also identifies the lent frames.
uint64_t key_with_backward_caller(uint64_t key) noexcept;

// Takes the calling thread's python_groups(). On an autograd thread, returns the lent frames.
std::vector<HostFrame> frames_of_backward_caller(const std::vector<PythonGroup>& own);

}  // namespace cudawatch::hosts
