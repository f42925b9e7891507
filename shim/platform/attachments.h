#pragma once
#include <array>
#include <atomic>
#include <cstddef>
#include <stdexcept>

namespace cudawatch {

// Lets a part keep state of its own on a thread, a context or a stream, which that need not know of. It is found
// without a lock, and destroyed with its holder.
template <class Holder, size_t capacity>
class Attachments {
 public:
  Attachments() = default;
  Attachments(const Attachments&) = delete;
  Attachments& operator=(const Attachments&) = delete;
  ~Attachments() { detach_all(); }

  template <class State>
  State* find() const {
    Base* found = slots_[slot_of<State>()].load(std::memory_order_acquire);
    return found != nullptr ? &static_cast<Held<State>*>(found)->state : nullptr;
  }

  // Makes it on first use, which only one thread at a time may attempt.
  template <class State>
  State& get() {
    if (State* state = find<State>()) [[likely]]
      return *state;
    auto* made = new Held<State>;
    slots_[slot_of<State>()].store(made, std::memory_order_release);
    return made->state;
  }

 protected:
  void detach_all() {
    for (std::atomic<Base*>& slot : slots_) delete slot.exchange(nullptr);
  }

 private:
  struct Base {
    virtual ~Base() = default;
  };
  template <class State>
  struct Held : Base {
    State state{};
  };

  // Not a static variable, since a fork could leave its guard locked, and CUDA may be called before our constructors.
  template <class State>
  static size_t slot_of() {
    const size_t number = Number<State>::value.load(std::memory_order_relaxed);
    return (number != 0 ? number : assign(Number<State>::value)) - 1;
  }

  [[gnu::noinline]] static size_t assign(std::atomic<size_t>& number) {
    while (assigning_.exchange(true)) continue;
    if (number == 0 && assigned_ < capacity) number = ++assigned_;
    assigning_ = false;
    if (number == 0) throw std::length_error("too many attachments");
    return number;
  }

  // GCC 13 crashes on a variable template here.
  template <class State>
  struct Number {
    static inline constinit std::atomic<size_t> value = 0;
  };
  static inline constinit std::atomic<bool> assigning_ = false;
  static inline constinit size_t assigned_ = 0;

  std::array<std::atomic<Base*>, capacity> slots_{};
};

}  // namespace cudawatch
