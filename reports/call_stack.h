#pragma once
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/libraries.h"

namespace cudawatch {

// A line of code, with as much as is known about it.
struct Place {
  std::string function;  // demangled, without parameters
  std::string symbol;
  std::string file;
  uint32_t line = 0;
  std::string module;
  uint64_t address = 0;
  bool inlined = false;              // into the next frame of its stack
  std::optional<Language> language;  // of a host frame
  Library library = Library::program;
};
using PlaceRef = std::shared_ptr<const Place>;

struct StackFrame {
  PlaceRef place;
  Library library = Library::program;  // the place's, unless its neighbours show that the compiler generated it

  bool is_users() const { return library == Library::program; }
};

class CallStack {
 public:
  CallStack() = default;
  // The site of a suballocation is the line that called the program's own allocator.
  explicit CallStack(const std::vector<PlaceRef>& innermost_first, bool is_of_suballocation = false);

  const std::vector<StackFrame>& frames() const { return frames_; }
  const Origin& origin() const { return origin_; }

  // The innermost frame in the user's code or, if there is none, the one that says most. Null for an empty stack.
  const Place* site() const { return frames_.empty() ? nullptr : frames_[site_].place.get(); }

  // The user's function that the site was inlined into, if it was.
  const Place* inlined_into() const;

  // The frames that the site called, the site, and those that it was inlined into.
  std::span<const StackFrame> through_site() const;

  // The site and its callers.
  std::span<const StackFrame> from_site() const { return std::span(frames_).subspan(site_); }

  // The library function or own allocator that the site called, or the library's name. Empty for a direct call to CUDA.
  std::string via() const;

 private:
  std::vector<StackFrame> frames_;
  size_t site_ = 0;
  Origin origin_;
};

// Never null. Processes that ran the same code share their stacks.
using StackRef = std::shared_ptr<const CallStack>;
const StackRef& empty_stack();

// "AddmmBackward0" if the place is a step of PyTorch's backward pass, whose thread may have none of the user's
// frames. Otherwise empty.
std::string backward_step(const Place& place);

// "solver::step<float>" without "<float>".
std::string without_template_arguments(std::string_view function);

// "step" for "solver::step<float>".
std::string bare_name(std::string_view function);

}  // namespace cudawatch
