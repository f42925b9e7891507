#include "core/model/arguments.h"

#include <algorithm>

namespace cudawatch {
namespace {

struct Pointee {
  std::string_view name;
  uint32_t bytes;
};

// Each is aligned to its size.
constexpr Pointee pointees[] = {
    {"bool", 1},
    {"char", 1},
    {"signed char", 1},
    {"unsigned char", 1},
    {"short", 2},
    {"unsigned short", 2},
    {"__half", 2},
    {"__nv_bfloat16", 2},
    {"c10::Half", 2},
    {"c10::BFloat16", 2},
    {"int", 4},
    {"unsigned int", 4},
    {"float", 4},
    {"__half2", 4},
    {"uchar4", 4},
    {"long", 8},
    {"unsigned long", 8},
    {"long long", 8},
    {"unsigned long long", 8},
    {"double", 8},
    {"float2", 8},
    {"int2", 8},
    {"uint2", 8},
    {"float4", 16},
    {"int4", 16},
    {"uint4", 16},
    {"double2", 16},
};

template <class T>
T as(std::string_view bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
  return value;
}

std::string scalar_text(std::string_view type, std::string_view bytes) {
  if (bytes.size() > sizeof(uint64_t)) return text("{} bytes", bytes.size());
  if (type == "float") return text("{}", as<float>(bytes));
  if (type == "double") return text("{}", as<double>(bytes));
  const auto bits = as<uint64_t>(bytes);
  if (type.starts_with("unsigned") || type == "bool") return text("{}", bits);
  const auto unused = static_cast<int>(64 - 8 * bytes.size());
  const int64_t number = static_cast<int64_t>(bits << unused) >> unused;
  if (type == "int" || type == "short" || type.starts_with("long")) return text("{}", number);
  // With no type to go by, a small value is most likely an integer.
  return number > -(1 << 24) && number < (1 << 24) ? text("{}", number) : text("{:#x}", bits);
}

Argument::Points locate(Argument& argument, uint64_t frees, uint64_t tensor_clock, const Memory& memory,
                        const IsHostMemory& is_host_memory) {
  using Points = Argument::Points;
  const bool is_pointer = argument.type.ends_with('*');
  // An offset from null is still null; and without a signature, 0 may as well be a count.
  if (is_pointer && argument.pointer < 64 * KiB) return Points::null;
  std::optional<Buffer> buffer = memory.live_at(argument.pointer);
  if (!buffer) buffer = memory.freed_at(argument.pointer);
  if (buffer) {
    const bool was_freed = buffer->is_freed() && buffer->release.number <= frees;
    argument.buffer = was_freed ? *buffer : memory.innermost(argument.pointer, tensor_clock, *buffer);
    return was_freed ? Points::freed : Points::live;
  }
  const bool could_be_pointer = is_pointer || (argument.type.empty() && argument.pointer > UINT32_MAX);
  if (could_be_pointer && is_host_memory(argument.pointer)) return Points::host;
  return is_pointer ? Points::unknown : Points::nowhere;
}

}  // namespace

uint32_t pointee_bytes(std::string_view type) {
  type.remove_suffix(1);
  for (std::string_view qualifier : {" volatile", " const"}) {
    if (type.ends_with(qualifier)) type.remove_suffix(qualifier.size());
  }
  if (type.ends_with('*')) return sizeof(void*);
  const auto* known = std::find_if(std::begin(pointees), std::end(pointees), [&](auto& p) { return p.name == type; });
  return known != std::end(pointees) ? known->bytes : 0;
}

std::vector<Argument> inspect_arguments(const Launch& launch, uint64_t frees, const Memory& memory,
                                        const IsHostMemory& is_host_memory) {
  const std::vector<Parameter>& parameters = launch.kernel->parameters;
  const std::vector<std::string> types = signature_of(std::string(launch.kernel->symbol)).parameters;
  std::vector<Argument> arguments;
  for (const Parameter& parameter : parameters) {
    Argument& argument = arguments.emplace_back();
    argument.number = arguments.size();
    if (types.size() == parameters.size()) argument.type = types[argument.number - 1];
    if (parameter.bytes == 0 || parameter.offset + parameter.bytes > launch.arguments.size()) {
      argument.value = text("{} bytes", parameter.bytes);
      continue;
    }
    const auto bytes = std::string_view(launch.arguments).substr(parameter.offset, parameter.bytes);
    if (bytes.size() == sizeof(uint64_t)) {
      argument.pointer = as<uint64_t>(bytes);
      argument.points = locate(argument, frees, launch.tensor_clock, memory, is_host_memory);
    }
    if (argument.points == Argument::Points::nowhere) {
      argument.value = scalar_text(argument.type, bytes);
      continue;
    }
    argument.value = text("{:#x}", argument.pointer);
    if (argument.type.ends_with('*')) argument.element_bytes = pointee_bytes(argument.type);
    argument.misaligned = argument.element_bytes != 0 && argument.pointer % argument.element_bytes != 0;
  }
  return arguments;
}

}  // namespace cudawatch
