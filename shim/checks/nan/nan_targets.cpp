#include "shim/checks/nan/nan_targets.h"

#include <algorithm>

#include "core/kernel_name.h"
#include "core/wildcard.h"

namespace cudawatch {
namespace {

using Role = Target::Role;

// Whether the name holds the pattern's pieces in order.
bool holds_pattern(std::string_view name, std::string_view pattern) {
  return matches_wildcard(text("*{}*", pattern), std::string(name));
}

KernelTypes::Parameter parameter_of(const std::string& type) {
  if (type.ends_with('*'))
    return {.points_to = element_of_parameter(type), .is_pointer = true, .is_const = type.ends_with(" const*")};
  const std::optional<Element> scalar = element_of_parameter(type + '*');
  // A struct may hold anything, and an integer of 64 bits an address.
  return {.may_be_float = scalar != Element::other, .may_point = !scalar || scalar == Element::other};
}

template <class Bits>
bool holds_infinity(std::string_view bytes, Element element) {
  for (; bytes.size() >= sizeof(Bits); bytes.remove_prefix(sizeof(Bits))) {
    Bits bits = 0;
    std::memcpy(&bits, bytes.data(), sizeof bits);
    if (static_cast<Bits>(bits << 1) >> 1 == format_of(element).exponent_mask) return true;
  }
  return false;
}

// As in fill(data, -INFINITY). Two bytes match by chance too often, unless they are the whole argument.
bool is_given_infinity(const Launch& launch, const KernelTypes& types, const std::vector<Target>& pointers) {
  std::string arguments = launch.arguments;
  // Half of an address can look like one too.
  for (const Target& pointer : pointers) {
    const size_t at = arguments.find(reinterpret_cast<const char*>(&pointer.begin), 0, sizeof pointer.begin);
    if (at != std::string::npos) arguments.replace(at, sizeof pointer.begin, sizeof pointer.begin, '\0');
  }
  for (size_t i = 0; i < types.parameters.size(); ++i) {
    const Parameter& place = launch.kernel->parameters[i];
    if (!types.parameters[i].may_be_float || place.offset >= arguments.size()) continue;
    const auto bytes = std::string_view(arguments).substr(place.offset, place.bytes);
    if (bytes.size() == 2 &&
        (holds_infinity<uint16_t>(bytes, Element::f16) || holds_infinity<uint16_t>(bytes, Element::bf16))) {
      return true;
    }
    if (holds_infinity<uint32_t>(bytes, Element::f32) || holds_infinity<uint64_t>(bytes, Element::f64)) return true;
  }
  return false;
}

std::vector<Target> pointers_in(const Launch& launch, const KernelTypes& types, const Memory& memory) {
  std::vector<Target> pointers;
  for_each_word(launch, [&](size_t index, bool, uint64_t word) {
    const KernelTypes::Parameter& type = types.parameters[index];
    const std::optional<Buffer> buffer = type.may_point && word > UINT32_MAX ? memory.live_at(word) : std::nullopt;
    if (!buffer) return;
    const Role role = !type.points_to ? Role::guess : type.is_const ? Role::input : Role::output;
    pointers.push_back({index + 1, role, type.points_to.value_or(Element::other), word, buffer->end(), *buffer});
  });
  std::ranges::stable_sort(pointers, {}, &Target::role);
  return pointers;
}

// Pointers to what no allocation accounts for, such as a __device__ array, an IPC import or the host's heap.
void note_strangers(Targets& targets, const Launch& launch, const KernelTypes& types, const Memory& memory) {
  for_each_word(launch, [&](size_t index, bool is_whole, uint64_t word) {
    const KernelTypes::Parameter& type = types.parameters[index];
    if (!is_whole || !(type.is_pointer || type.points_to) || type.points_to == Element::other) return;
    // The end of a range points just past its buffer.
    if (word <= UINT32_MAX || memory.live_at(word) || memory.live_at(word - 1)) return;
    targets.given_infinity = true;
    if (!type.is_const) (type.points_to ? targets.lost_output : targets.has_untyped) = true;
  });
}

// One buffer may hold arrays of many types, so another pointer into it ends the target, unless it is an input of the
// same type. False if the target is not worth scanning.
bool fit(Target& target, const std::vector<Target>& pointers, const Target& original) {
  for (const Target& other : pointers) {
    const bool same_type = other.element == original.element;
    if (other.begin == target.begin) {
      if (&other < &original || (!same_type && other.role != Role::guess && target.role != Role::guess)) return false;
    } else if (other.begin > target.begin && !(same_type && other.role == Role::input && target.role == Role::output)) {
      target.end = std::min(target.end, other.begin);
    }
  }
  const uint32_t size = format_of(target.element).bytes;
  if (size == 0 || target.begin % size != 0) return false;
  target.end -= (target.end - target.begin) % size;
  return target.begin < target.end;
}

}  // namespace

bool is_chosen(std::string_view name, const std::vector<std::string>& patterns) {
  bool wanted = false, any_wanted = false;
  for (const std::string_view pattern : patterns) {
    if (pattern.starts_with('!')) {
      if (holds_pattern(name, pattern.substr(1))) return false;
    } else {
      any_wanted = true;
      wanted = wanted || holds_pattern(name, pattern);
    }
  }
  return wanted || !any_wanted;
}

KernelTypes::KernelTypes(const Kernel& kernel, const Options& options) : parameters(kernel.parameters.size()) {
  const std::string symbol(kernel.symbol);
  const Signature signature = signature_of(symbol);
  name = short_name(signature.name);
  chosen = is_chosen(signature.name, options.nan_kernels);
  has_signature = signature.parameters.size() == parameters.size();
  for (size_t i = 0; i < parameters.size(); ++i) {
    parameters[i] = has_signature ? parameter_of(signature.parameters[i]) : Parameter{.may_be_float = true};
  }
  for (const std::string& key : {symbol, signature.name}) {
    const auto given = options.nan_types.find(key);
    if (given == options.nan_types.end()) continue;
    for (size_t i = 0; i < std::min(parameters.size(), given->second.size()); ++i) {
      parameters[i].points_to = given->second[i];
    }
  }
}

Targets targets_of(const Launch& launch, const KernelTypes& types, const Memory& memory) {
  const std::vector<Target> pointers = pointers_in(launch, types, memory);
  Targets targets;
  for (const Target& pointer : pointers) {
    Target target = pointer;
    if (target.role == Role::guess && !types.parameters[target.argument - 1].is_const) targets.has_untyped = true;
    if (target.role != Role::output && targets.list.empty()) continue;
    if (target.role == Role::guess) target.element = targets.list.front().element;
    if (fit(target, pointers, pointer)) targets.list.push_back(target);
  }
  targets.given_infinity = !targets.list.empty() && is_given_infinity(launch, types, pointers);
  note_strangers(targets, launch, types, memory);
  return targets;
}

}  // namespace cudawatch
