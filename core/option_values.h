#pragma once
// Parsers for the values that options take. Each throws OptionError with the forms it accepts.
#include <initializer_list>
#include <string_view>

#include "core/options.h"

namespace cudawatch {

uint64_t parse_size(std::string_view value);
uint64_t parse_duration(std::string_view value);  // in nanoseconds
uint64_t parse_integer(std::string_view value, uint64_t least, uint64_t most);
double parse_percent(std::string_view value);
bool parse_switch(std::string_view value);
std::string parse_path(std::string_view value);
Dim3 parse_dimensions(std::string_view value);
FailOn parse_fail_on(std::string_view value);
std::vector<std::string> parse_list(std::string_view value);
ElementTypes parse_element_types(std::string_view value);

// The position of `value` among `names`, in any letter case.
size_t parse_choice(std::string_view value, std::initializer_list<std::string_view> names);

}  // namespace cudawatch
