#include "reports/google_test.h"

#include <algorithm>

namespace cudawatch {

// TEST(Suite, Name) defines Suite_Name_Test::TestBody. A typed test's class has its type after that, in angle brackets.
std::string google_test_in(const CallStack& stack) {
  constexpr std::string_view method = "::TestBody", suffix = "_Test";
  for (const StackFrame& frame : stack.frames()) {
    std::string_view owner = frame.place->function;
    if (frame.place->language || !owner.ends_with(method)) continue;
    owner.remove_suffix(method.size());
    owner = owner.substr(0, owner.find('<'));
    if (!owner.ends_with(suffix)) continue;
    owner.remove_suffix(suffix.size());
    std::string name(owner.substr(owner.rfind(':') + 1));
    // With more underscores, nothing shows where the suite's name ends.
    if (std::ranges::count(name, '_') == 1) std::ranges::replace(name, '_', '.');
    return name;
  }
  return {};
}

}  // namespace cudawatch
