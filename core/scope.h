#pragma once
// A scope says what a program was doing: which test, on which thread, and in which ranges.
#include <string>
#include <string_view>

namespace cudawatch {

// Between the parts of a scope, outermost first.
constexpr std::string_view scope_separator = " > ";

// As it is stored, a scope has this between the parts that hold for the whole process and those of one thread.
constexpr char scope_divider = '\x1f';

// As it is shown. `test` is one that is known only from the stack.
std::string scope_text(std::string_view stored, std::string_view test = {});

}  // namespace cudawatch
