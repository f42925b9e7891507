#pragma once
#include <cstdint>
#include <optional>
#include <string_view>

namespace cudawatch {

// What a kernel argument points to, as far as NaN checks care.
enum class Element : uint8_t { other, f16, bf16, f32, f64 };

struct ElementFormat {
  std::string_view name;
  uint32_t bytes;
  uint64_t exponent_mask;
};

ElementFormat format_of(Element element);

// `bits` are those of one element of a floating-point type.
double value_of(uint64_t bits, Element element);

// Takes "f32", "float", or "-" for anything that is not floating point.
std::optional<Element> element_named(std::string_view name);

// From a demangled parameter such as "float4 const*". Empty where the type does not say, as for void* or a struct.
std::optional<Element> element_of_parameter(std::string_view type);

// --poison repeats these 16 bits. They make a NaN in all four formats, and one that no arithmetic leaves as it is.
constexpr uint16_t poison_pattern = 0x7ff4;

}  // namespace cudawatch
