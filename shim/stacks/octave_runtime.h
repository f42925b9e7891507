#pragma once
// What cudawatch knows of Octave 7 to 10: a few functions of liboctinterp, and the layout of one class.
#include <atomic>
#include <cstdint>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include "core/model/id_cache.h"

namespace cudawatch::hosts {

class Octave {
 public:
  // The library has a private operator delete, and what Octave made with the process's own must go back to that.
  template <class Item>
  struct Allocator {
    using value_type = Item;  // NOLINT(readability-identifier-naming)

    Allocator() = default;
    template <class Other>
    explicit Allocator(const Allocator<Other>& /*other*/) {}

    Item* allocate(size_t count) { return static_cast<Item*>(loaded()->new_(count * sizeof(Item))); }
    void deallocate(Item* items, size_t /*count*/) { loaded()->delete_(items); }
    bool operator==(const Allocator&) const = default;
  };
  using String = std::basic_string<char, std::char_traits<char>, Allocator<char>>;

  // octave::frame_info.
  struct Frame {
    String file;
    String function;
    int line;
    int column;
  };
  using Frames = std::list<Frame, Allocator<Frame>>;

  // Looks among the loaded modules. False if Octave is there, but is not a version that is known.
  static bool discover();
  static Octave* loaded() { return loaded_.load(std::memory_order_acquire); }

  bool holds(uintptr_t address) const { return code_.first <= address && address < code_.second; }
  bool calls_foreign_code_at(uintptr_t return_address) const;

  // Innermost first. Only for a thread that is inside such a call: with no interpreter, Octave aborts.
  Frames backtrace() const;

  IdCache known_stacks;

 private:
  using Range = std::pair<uintptr_t, uintptr_t>;

  bool bind(const std::string& path);

  static inline constinit std::atomic<Octave*> loaded_{nullptr};

  Range code_;
  std::vector<Range> callers_;
  void* (*evaluator_)() = nullptr;
  void* (*evaluator_of_7_)(const std::string& who) = nullptr;
  Frames (*backtrace_)(const void* evaluator) = nullptr;
  void* (*new_)(size_t) = nullptr;
  void (*delete_)(void*) = nullptr;
};

}  // namespace cudawatch::hosts
