#include "core/kernel_name.h"

#include "core/demangle.h"
#include "core/text.h"

namespace cudawatch {
namespace {

int nesting(char c) {
  if (c == '<' || c == '(' || c == '[' || c == '{') return 1;
  return c == '>' || c == ')' || c == ']' || c == '}' ? -1 : 0;
}

// Where the parenthesis that ends `function` opens.
size_t parameters_start(std::string_view function) {
  int depth = 0;
  for (size_t i = function.size(); i-- > 0;) {
    depth += static_cast<int>(function[i] == ')') - static_cast<int>(function[i] == '(');
    if (depth == 0) return i;
  }
  return function.size();
}

std::vector<std::string> split_parameters(std::string_view list) {
  std::vector<std::string> parameters;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i < list.size(); ++i) {
    depth += nesting(list[i]);
    if (depth != 0 || list[i] != ',') continue;
    parameters.emplace_back(trim(list.substr(start, i - start)));
    start = i + 1;
  }
  if (!list.empty()) parameters.emplace_back(trim(list.substr(start)));
  return parameters;
}

}  // namespace

Signature signature_of(const std::string& symbol) {
  // Separate compilation puts a prefix of its own before a static kernel's mangled name.
  const size_t start = symbol.starts_with("__nv_static_") ? symbol.find("__Z") + 1 : 0;
  if (symbol.compare(start, 2, "_Z") != 0) return {.name = symbol};
  const std::optional<std::string> demangled = demangle(symbol.c_str() + start);
  if (!demangled) return {.name = symbol};
  std::string_view function = *demangled;
  if (function.starts_with("void ")) function.remove_prefix(5);
  const size_t open = function.ends_with(')') ? parameters_start(function) : function.size();
  if (open == function.size()) return {.name = std::string(function)};
  return {std::string(function.substr(0, open)),
          split_parameters(function.substr(open + 1, function.size() - open - 2))};
}

std::string short_name(std::string_view tagged) {
  std::string name;
  for (size_t tag = 0; (tag = tagged.find("[abi:")) != tagged.npos && tagged.find(']', tag) != tagged.npos;) {
    name += tagged.substr(0, tag);
    tagged.remove_prefix(tagged.find(']', tag) + 1);
  }
  name += tagged;
  if (name.size() <= 80) return name;
  std::string brief;
  int depth = 0;
  for (char c : name) {
    if (c == '<' && depth++ == 0) brief += "<...";
    if (c == '>' && depth > 0) --depth;
    if (depth == 0) brief += c;
  }
  return clipped(brief, 160);
}

bool is_nccl_kernel(std::string_view symbol) {
  return contains(symbol, "ncclDevKernel") || contains(symbol, "ncclKernel") || contains(symbol, "ncclSymk");
}

std::string shape_text(const LaunchShape& shape) {
  const auto triple = [](const Dim3& d) { return text("({},{},{})", d.x, d.y, d.z); };
  std::string line = text("<<<{}, {}", triple(shape.grid), triple(shape.block));
  if (shape.shared_bytes != 0) line += text(", {}", shape.shared_bytes);
  line += ">>>";
  if (shape.cluster != Dim3{}) line += " in clusters of " + triple(shape.cluster);
  return line;
}

}  // namespace cudawatch
