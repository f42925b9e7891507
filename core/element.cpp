#include "core/element.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "core/text.h"

namespace cudawatch {
namespace {

constexpr std::array<ElementFormat, 5> formats{{
    {"-", 0, 0},
    {"f16", 2, 0x7c00},
    {"bf16", 2, 0x7f80},
    {"f32", 4, 0x7f800000},
    {"f64", 8, 0x7ff0000000000000},
}};

constexpr std::array<std::pair<std::string_view, Element>, 21> floating_types{{
    {"float", Element::f32},
    {"float1", Element::f32},
    {"float2", Element::f32},
    {"float3", Element::f32},
    {"float4", Element::f32},
    {"double", Element::f64},
    {"double1", Element::f64},
    {"double2", Element::f64},
    {"double3", Element::f64},
    {"double4", Element::f64},
    {"double4_16a", Element::f64},
    {"double4_32a", Element::f64},
    {"half", Element::f16},
    {"__half", Element::f16},
    {"__half2", Element::f16},
    {"c10::Half", Element::f16},
    {"cutlass::half_t", Element::f16},
    {"__nv_bfloat16", Element::bf16},
    {"__nv_bfloat162", Element::bf16},
    {"c10::BFloat16", Element::bf16},
    {"cutlass::bfloat16_t", Element::bf16},
}};

std::optional<Element> floating_type(std::string_view type) {
  for (const auto& [name, element] : floating_types) {
    if (name == type) return element;
  }
  if (type.ends_with("complex<float>")) return Element::f32;
  if (type.ends_with("complex<double>")) return Element::f64;
  return std::nullopt;
}

bool is_integer(std::string_view type) {
  constexpr std::array words{"bool",   "char",  "short", "int",    "long",  "unsigned",
                             "signed", "uchar", "uint",  "ushort", "ulong", "longlong"};
  const std::string_view first = type.substr(0, type.find_first_of(" 1234"));
  return std::find(words.begin(), words.end(), first) != words.end();
}

}  // namespace

ElementFormat format_of(Element element) { return formats[static_cast<size_t>(element)]; }

double value_of(uint64_t bits, Element element) {
  if (element == Element::f64) return std::bit_cast<double>(bits);
  if (element != Element::f16)
    return std::bit_cast<float>(static_cast<uint32_t>(element == Element::bf16 ? bits << 16 : bits));
  const int exponent = static_cast<int>(bits >> 10 & 31), fraction = static_cast<int>(bits & 1023);
  double magnitude = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? HUGE_VAL : std::nan("");
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

std::optional<Element> element_named(std::string_view name) {
  for (size_t i = 0; i < formats.size(); ++i) {
    if (formats[i].name == name) return static_cast<Element>(i);
  }
  return floating_type(name);
}

std::optional<Element> element_of_parameter(std::string_view type) {
  if (!type.ends_with('*')) return std::nullopt;
  type.remove_suffix(1);
  for (std::string_view qualifier : {" volatile", " const"}) {
    if (type.ends_with(qualifier)) type.remove_suffix(qualifier.size());
  }
  if (is_integer(type)) return Element::other;
  return floating_type(type);
}

}  // namespace cudawatch
