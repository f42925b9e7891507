#pragma once
// What the calling thread is doing, in the user's words. All but Scopes also works before CUDA has started.
#include <array>
#include <atomic>

#include "core/model/scope_table.h"
#include "shim/platform/thread.h"

namespace cudawatch {

// Takes what fits, and ends in "..." if that is not all.
template <size_t capacity>
class BoundedText {
 public:
  std::string_view view() const { return {bytes_.data(), size_}; }
  void clear() { size_ = 0, is_cut_ = false; }

  void append(std::string_view more) {
    if (is_cut_) return;
    const size_t taken = more.copy(bytes_.data() + size_, capacity - size_);
    size_ += taken;
    if (taken == more.size()) return;
    is_cut_ = true;
    size_ = capacity - 3;
    while (size_ > 0 && (bytes_[size_] & 0xc0) == 0x80) --size_;  // not inside a character
    size_ += std::string_view("...").copy(bytes_.data() + size_, 3);
  }

 private:
  std::array<char, capacity> bytes_{};
  size_t size_ = 0;
  bool is_cut_ = false;
};

// Half a scope, so that a long test name leaves room for the ranges.
using ScopePart = BoundedText<ScopeRecord::most_bytes / 2>;

struct ThreadScope {
  struct Range {
    uintptr_t domain = 0;
    BoundedText<128> name;
  };

  // `id` holds while `epoch` is current. A push or a pop sets that to 0.
  uint64_t epoch = 0;
  ScopeId id = ScopeId::none;

  // The rest is needed only when the scope changes.
  uint64_t copied_epoch = 0;  // of the next two
  ScopePart of_process;
  ScopePart origin;  // the thread's name, or what an autograd thread has been lent
  std::array<Range, 16> ranges;
  size_t depth = 0;  // may be more than `ranges` holds
};

// Ranges nest within their domain, which is any number that tells one source of them from another.
void push_range(Thread& thread, uintptr_t domain, std::string_view name);
void pop_range(Thread& thread, uintptr_t domain);

// The variables that name a scope for the whole process. They are read when CUDA starts and whenever they are set,
// since reading them for each launch would be slow, and would race with the thread that sets them.
bool is_scope_variable(std::string_view name);
void read_scope_variables();

// Lends the calling thread's name and ranges to PyTorch's autograd threads, or takes them back.
void lend_scope(bool lends) noexcept;

class Scopes {
 public:
  explicit Scopes(ScopeTable& table) : table_(table) { read_scope_variables(); }

  ScopeId current(Thread& thread) {
    ThreadScope& own = thread.get<ThreadScope>();
    return own.epoch == epoch.load(std::memory_order_relaxed) ? own.id : renew(own);
  }

  // Rises when every thread's scope may have changed, or its id may have grown old.
  alignas(64) static inline constinit std::atomic<uint64_t> epoch = 1;

 private:
  ScopeId renew(ThreadScope& own);

  ScopeTable& table_;
  std::atomic<uint32_t> era_ = 0;
};

}  // namespace cudawatch
