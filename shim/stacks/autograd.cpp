#include "shim/stacks/autograd.h"

#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <string_view>

#include "core/hash.h"
#include "shim/stacks/scopes.h"

namespace cudawatch::hosts {
namespace {

struct BackwardCaller {
  uint64_t key;
  std::vector<HostFrame> frames;
};

// Filled from the front and never freed, so readers need no lock. Later callers of backward() are not lent.
constinit std::array<std::atomic<const BackwardCaller*>, 64> backward_callers{};
constinit std::atomic<const BackwardCaller*> waiting_caller{nullptr};

// By the names that PyTorch gives its threads. A DataLoader's pins memory at any time, during backward() too.
enum class Role : char { unknown, autograd, pins_memory, other };

Role role_of_thread() {
  constinit thread_local Role role = Role::unknown;
  if (role == Role::unknown) {
    std::array<char, 16> buffer{};
    prctl(PR_GET_NAME, buffer.data());
    const std::string_view name = buffer.data();
    role = name.starts_with("pt_autograd_") ? Role::autograd : name == "pt_data_pin" ? Role::pins_memory : Role::other;
  }
  return role;
}

bool starts_backward(const HostFrame& frame) {
  return frame.file.ends_with("/torch/autograd/__init__.py") &&
         (frame.function == "backward" || frame.function == "grad");
}

const BackwardCaller* backward_caller_with(uint64_t key) {
  for (const auto& slot : backward_callers) {
    const BackwardCaller* caller = slot.load(std::memory_order_acquire);
    if (!caller || caller->key == key) return caller;
  }
  return nullptr;
}

void keep_backward_caller(BackwardCaller caller) {
  auto kept = std::make_unique<BackwardCaller>(std::move(caller));
  for (auto& slot : backward_callers) {
    const BackwardCaller* other = nullptr;
    if (slot.compare_exchange_strong(other, kept.get())) {
      waiting_caller = kept.release();
      return;
    }
    if (other->key == kept->key) return;
  }
}

}  // namespace

bool is_autograd_thread() { return role_of_thread() == Role::autograd; }

uint64_t key_with_backward_caller(uint64_t key) noexcept {
  if (!backward_callers.front().load(std::memory_order_relaxed)) return key;
  const BackwardCaller* waiting = waiting_caller;
  const Role role = role_of_thread();
  if (role == Role::autograd) return waiting ? mix(key, waiting->key) : key;
  if (key == 0 || role == Role::pins_memory) return key;
  const BackwardCaller* own = backward_caller_with(key);
  if (own != waiting) waiting_caller = own;
  if (own || waiting) lend_scope(own != nullptr);
  return key;
}

std::vector<HostFrame> frames_of_backward_caller(const std::vector<PythonGroup>& own) {
  if (role_of_thread() == Role::autograd) {
    const BackwardCaller* waiting = waiting_caller;
    return waiting ? waiting->frames : std::vector<HostFrame>();
  }
  std::vector<HostFrame> frames;
  for (const PythonGroup& group : own) frames.insert(frames.end(), group.frames.begin(), group.frames.end());
  if (std::ranges::any_of(frames, starts_backward)) {
    keep_backward_caller({python_key().frames, std::move(frames)});
    if (waiting_caller != nullptr) lend_scope(true);
  }
  return {};
}

}  // namespace cudawatch::hosts
