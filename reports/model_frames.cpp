#include "reports/model_frames.h"

#include <algorithm>
#include <cctype>

#include "core/text.h"

namespace cudawatch {
namespace {

// The dispatcher's at::_ops::sum_dim_IntList::call is the overload dim_IntList of aten::sum.
std::string_view aten_op(std::string_view function) {
  constexpr std::string_view prefix = "at::_ops::";
  if (!function.starts_with(prefix)) return {};
  function.remove_prefix(prefix.size());
  function = function.substr(0, function.find("::"));
  const auto overload =
      std::ranges::adjacent_find(function, [](char a, unsigned char b) { return a == '_' && std::isupper(b) != 0; });
  function = {function.begin(), overload};
  for (const std::string_view suffix : {"_dim", "_memory_format", "_out"}) {
    if (function.ends_with(suffix)) function.remove_suffix(suffix.size());
  }
  return function;
}

// Other ops call these to make their results.
bool is_helper(std::string_view op) {
  constexpr std::string_view helpers[] = {"empty", "new_empty", "resize", "zero",
                                          "fill_", "copy_",     "clone",  "contiguous"};
  return std::ranges::any_of(helpers, [&](std::string_view helper) { return op.starts_with(helper); });
}

bool is_model_library(const StackFrame& frame) {
  return frame.place->language == Language::python &&
         (frame.library == Library::other || frame.place->file.ends_with("/torch/nn/modules/transformer.py"));
}

}  // namespace

std::string op_of(const CallStack& stack) {
  std::string_view op;
  for (const StackFrame& frame : stack.through_site()) {
    if (std::string step = backward_step(*frame.place); step.find("Backward") != std::string::npos) return step;
    const std::string_view each = aten_op(frame.place->function);
    if (!each.empty() && (op.empty() || is_helper(op))) op = each;
  }
  return op.empty() ? "" : text("aten::{}", op);
}

const Place* layer_of(const CallStack& stack) {
  const std::span<const StackFrame> frames = stack.through_site();
  const auto innermost = std::ranges::find_if(frames, is_model_library);
  // A trainer or a wrapper is no part of the model.
  const bool is_in_a_layer = std::any_of(innermost, frames.end(), [](const StackFrame& frame) {
    return is_model_library(frame) && frame.place->function.ends_with("forward");
  });
  return is_in_a_layer && innermost->place.get() != stack.site() ? innermost->place.get() : nullptr;
}

}  // namespace cudawatch
