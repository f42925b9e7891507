#include "core/option_values.h"

#include <charconv>
#include <cmath>

#include "core/text.h"

namespace cudawatch {
namespace {

// Takes a plain decimal number off the front of `value`.
std::optional<double> take_number(std::string_view& value) {
  const std::string_view digits = value.substr(0, value.find_first_not_of("0123456789."));
  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, std::chars_format::fixed);
  if (error != std::errc{} || end != digits.end()) return std::nullopt;
  value = trim(value.substr(digits.size()));
  return number;
}

std::optional<uint64_t> unit_bytes(const std::string& unit) {
  if (unit.empty() || unit == "b" || unit == "bytes") return 1;
  const size_t power = std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(1);
  // GB means GiB, as it does on the box a card comes in.
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "i" || rest == "ib")) return {};
  return KiB << (10 * power);
}

std::optional<double> unit_seconds(const std::string& unit) {
  constexpr std::pair<std::string_view, double> units[] = {
      {"ms", 1e-3}, {"", 1},        {"s", 1},        {"sec", 1},  {"second", 1},  {"seconds", 1}, {"m", 60},
      {"min", 60},  {"minute", 60}, {"minutes", 60}, {"h", 3600}, {"hour", 3600}, {"hours", 3600}};
  for (const auto& [name, seconds] : units) {
    if (name == unit) return seconds;
  }
  return std::nullopt;
}

}  // namespace

uint64_t parse_duration(std::string_view value) {
  value = trim(value);
  const double number = take_number(value).value_or(0);
  const double seconds = number * unit_seconds(lowercase(value)).value_or(0);
  if (seconds < 0.1 || seconds > 3.6e7)
    throw OptionError("a time from 100ms to 10000h, such as 500ms, 30s, 5m or 1.5h");
  return static_cast<uint64_t>(std::llround(seconds * 1e9));
}

uint64_t parse_size(std::string_view value) {
  value = trim(value);
  const std::optional<double> number = take_number(value);
  const std::optional<uint64_t> unit = unit_bytes(lowercase(value));
  const double bytes = number && unit ? *number * static_cast<double>(*unit) : -1;
  if (bytes < 0 || bytes >= 0x1p63 || (unit == 1 && bytes != std::floor(bytes))) {
    throw OptionError("a size such as 11g, 11 GB, 1.5GiB, 512M or 4096 (bytes); K, M, G and T are powers of 1024");
  }
  return static_cast<uint64_t>(bytes);
}

uint64_t parse_integer(std::string_view value, uint64_t least, uint64_t most) {
  value = trim(value);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
  if (error != std::errc{} || end != value.end() || number < least || number > most) {
    throw OptionError(text("a whole number from {} to {}", least, most));
  }
  return number;
}

double parse_percent(std::string_view value) {
  value = trim(value);
  const std::optional<double> number = take_number(value);
  if (!number || *number > 100 || !(value.empty() || value == "%")) {
    throw OptionError("a percentage from 0 to 100, such as 90 or 92.5%");
  }
  return *number;
}

size_t parse_choice(std::string_view value, std::initializer_list<std::string_view> names) {
  const std::string wanted = lowercase(trim(value));
  std::vector<std::string> passed;
  for (std::string_view name : names) {
    if (name == wanted) return passed.size();
    passed.emplace_back(name);
  }
  throw OptionError("one of " + join(passed, ", "));
}

bool parse_switch(std::string_view value) {
  return parse_choice(value, {"on", "off", "1", "0", "true", "false", "yes", "no"}) % 2 == 0;
}

std::string parse_path(std::string_view value) {
  if (value.empty()) throw OptionError("a path");
  return std::string(value);
}

Dim3 parse_dimensions(std::string_view value) {
  const std::vector<std::string_view> parts = split(value, ',');
  const auto axis = [&](size_t i) { return static_cast<uint32_t>(parse_integer(parts[i], 1, UINT32_MAX)); };
  const char* forms = "X,Y,Z: three whole numbers above 0, such as 65535,65535,65535";
  if (parts.size() != 3) throw OptionError(forms);
  try {
    return {axis(0), axis(1), axis(2)};
  } catch (const OptionError&) {
    throw OptionError(forms);
  }
}

FailOn parse_fail_on(std::string_view value) {
  FailOn fail_on;
  for (std::string_view part : split(value, ',')) {
    const std::string name = lowercase(part);
    if (const auto severity = severity_named(name)) {
      fail_on.least = std::min(*severity, fail_on.least.value_or(*severity));
    } else if (const auto rule = rule_named(name)) {
      fail_on.rules.set(static_cast<size_t>(*rule));
    } else if (name != "none") {
      std::string forms = "a list, with commas, of: none, error, warning, note";
      for (const RuleInfo& info : all_rules) forms += text(", {}", info.name);
      throw OptionError(forms);
    }
  }
  return fail_on;
}

std::vector<std::string> parse_list(std::string_view value) {
  std::vector<std::string> items;
  for (std::string_view part : split(value, ',')) {
    if (part.empty()) throw OptionError("one or more names, with commas between them");
    items.emplace_back(part);
  }
  return items;
}

ElementTypes parse_element_types(std::string_view value) {
  const char* forms = "KERNEL=TYPE,TYPE,... with f16, bf16, f32, f64 or - for each argument, and ; between kernels";
  ElementTypes kernels;
  for (std::string_view entry : split(value, ';')) {
    const std::vector<std::string_view> sides = split(entry, '=');
    if (sides.size() != 2 || sides[0].empty()) throw OptionError(forms);
    std::vector<Element> elements;
    for (std::string_view name : split(sides[1], ',')) {
      const std::optional<Element> element = element_named(lowercase(name));
      if (!element) throw OptionError(forms);
      elements.push_back(*element);
    }
    kernels[std::string(sides[0])] = elements;
  }
  return kernels;
}

}  // namespace cudawatch
