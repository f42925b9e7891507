#include "reports/call_stack.h"

#include <algorithm>

#include "core/hash.h"
#include "core/kernel_name.h"
#include "core/text.h"
#include "reports/own_allocator.h"

namespace cudawatch {
namespace {

constexpr std::string_view stub_prefix = "__device_stub_";
constexpr std::string_view wrapper_prefix = "__wrapper__device_stub_";

// nvcc compiles a kernel's host side to a function with the kernel's name and line, which calls a stub. It may be
// optimised away, so the stub's caller can also be the user's launch.
bool is_host_side_of_kernel(const Place& caller, const Place& callee) {
  const std::string stub = bare_name(callee.function);
  if (stub.starts_with(wrapper_prefix)) return stub.substr(wrapper_prefix.size()) == bare_name(caller.function);
  if (!stub.starts_with(stub_prefix)) return false;
  const Signature kernel = signature_of(stub.substr(stub_prefix.size()));
  if (!caller.symbol.starts_with("_Z")) return bare_name(kernel.name) == bare_name(caller.function);
  const Signature candidate = signature_of(caller.symbol);
  return candidate.name == kernel.name && candidate.parameters == kernel.parameters;
}

bool is_generated(const Place& place) {
  return place.function.find(stub_prefix) != std::string::npos || base_name(place.file).starts_with("tmpxft_") ||
         place.file.ends_with(".cudafe1.stub.c");
}

void disown_generated_frames(std::vector<StackFrame>& frames) {
  for (size_t i = frames.size(); i-- > 0;) {
    if (!frames[i].is_users()) continue;
    const Place& place = *frames[i].place;
    // A static runtime's inner functions may have lost their names.
    const bool inside_runtime = place.function.empty() && i + 1 < frames.size() &&
                                frames[i + 1].library == Library::cuda && frames[i + 1].place->module == place.module;
    if (inside_runtime || is_generated(place) || (i > 0 && is_host_side_of_kernel(place, *frames[i - 1].place))) {
      frames[i].library = Library::cuda;
    }
  }
}

// Lines, where known, so that the copies of an unrolled loop and other builds of the code count as one place.
uint64_t identity_of(const Place& place) {
  return place.line != 0 ? hash_bytes(place.file, place.line) : hash_bytes(base_name(place.module), place.address);
}

// One for each physical frame, so that an inlined helper does not merge its callers.
std::vector<OwnedFrame> physical_frames(std::span<const StackFrame> frames) {
  std::vector<OwnedFrame> physical;
  bool continues = false;
  for (const StackFrame& frame : frames) {
    if (!continues) physical.push_back({.library = frame.library});
    OwnedFrame& current = physical.back();
    if (current.library != Library::program) current = {.library = frame.library};
    if (frame.library == current.library) current.identity = mix(current.identity, identity_of(*frame.place));
    continues = frame.place->inlined;
  }
  return physical;
}

bool owns_memory(Library library) { return library != Library::program && library < Library::cuda; }

// A library's own thread has none of the user's frames. There a name says more than an offset.
size_t site_index(const std::vector<StackFrame>& frames) {
  const auto worth = [](const StackFrame& frame) {
    if (frame.is_users()) return 4;
    if (!backward_step(*frame.place).empty()) return 3;
    if (!owns_memory(frame.library)) return 0;
    return frame.place->function.empty() ? 1 : 2;
  };
  return std::max_element(frames.begin(), frames.end(),
                          [&](const StackFrame& a, const StackFrame& b) { return worth(a) < worth(b); }) -
         frames.begin();
}

}  // namespace

CallStack::CallStack(const std::vector<PlaceRef>& innermost_first, bool is_of_suballocation) {
  if (innermost_first.empty()) return;
  frames_.reserve(innermost_first.size());
  for (const PlaceRef& place : innermost_first) frames_.push_back({place, place->library});
  disown_generated_frames(frames_);
  site_ = site_index(frames_);
  origin_ = origin_of(physical_frames(frames_));
  // NVTX's own frame is missing after a tail call, but it is all that marks a release.
  const bool shows_nvtx = site_ > 0 && frames_[site_ - 1].place->function.starts_with("nvtxMem");
  if ((is_of_suballocation || shows_nvtx) && frames_[site_].is_users()) {
    site_ = caller_of_allocator(frames_, site_);
    origin_.call_site = origin_of(physical_frames(from_site())).call_site;
  }
  // As with the user's lines, the paths that a library takes below the site make no difference.
  if (!frames_[site_].is_users() && owns_memory(site()->library) && !site()->function.empty()) {
    origin_.call_site = origin_.call_path = hash_bytes(site()->function);
  }
  // Without names a static runtime looks like the user's code, and every call would seem to come from one place.
  if (frames_[site_].is_users() && site()->function.empty()) origin_.call_site = origin_.call_path;
}

std::span<const StackFrame> CallStack::through_site() const {
  size_t end = site_;
  while (end < frames_.size() && frames_[end].place->inlined) ++end;
  return std::span(frames_).first(std::min(end + 1, frames_.size()));
}

const Place* CallStack::inlined_into() const {
  for (size_t i = site_ + 1; i < through_site().size(); ++i) {
    if (frames_[i].is_users()) return frames_[i].place.get();
  }
  return nullptr;
}

std::string CallStack::via() const {
  if (frames_.empty() || !frames_[site_].is_users()) return {};
  for (size_t i = site_; i-- > 0;) {
    const StackFrame& frame = frames_[i];
    const Place& place = *frame.place;
    if (frame.is_users()) return short_name(place.function);
    if (!owns_memory(frame.library)) continue;
    if (frame.library == Library::other && place.function.empty()) return std::string(base_name(place.module));
    // A framework's entry points are dispatchers, whose names tell the reader nothing.
    if (is_framework(frame.library) || frame.library == Library::triton || place.function.empty())
      return std::string(name_of(frame.library));
    std::string_view function = place.function;
    if (function.ends_with("_v2")) function.remove_suffix(3);
    return short_name(function);
  }
  return {};
}

const StackRef& empty_stack() {
  static const StackRef empty = std::make_shared<const CallStack>();
  return empty;
}

std::string backward_step(const Place& place) {
  constexpr std::string_view suffix = "::apply";
  const std::string_view function = place.function;
  if (!function.starts_with("torch::autograd::") || !function.ends_with(suffix)) return {};
  return bare_name(function.substr(0, function.size() - suffix.size()));
}

std::string without_template_arguments(std::string_view function) {
  std::string plain;
  size_t depth = 0;
  for (char c : function) {
    const bool in_operator = plain.ends_with("operator") || plain.ends_with("operator<");
    if (c == '<' && !in_operator) {
      ++depth;
    } else if (c == '>' && depth > 0) {
      --depth;
    } else if (depth == 0) {
      plain += c;
    }
  }
  return plain;
}

std::string bare_name(std::string_view function) {
  const std::string plain = without_template_arguments(function);
  const size_t scope = plain.rfind("::");
  return scope == std::string::npos ? plain : plain.substr(scope + 2);
}

}  // namespace cudawatch
