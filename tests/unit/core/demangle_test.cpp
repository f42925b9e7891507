#include "core/demangle.h"

#include <gtest/gtest.h>

#include "core/text.h"

namespace cudawatch {
namespace {

// f(P<int, int>, P<P<int, int>, P<int, int>>, ...), in which each parameter is twice as long as the last.
std::string doubling_symbol(size_t times) {
  constexpr std::string_view digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string symbol = "_Z1f1PIiiE";
  for (const char last : digits.substr(0, times)) symbol += text("S_IS{0}_S{0}_E", last);
  return symbol;
}

TEST(Demangling, StopsAtANameThatIsTooLong) {
  EXPECT_EQ(demangle(doubling_symbol(1).c_str()), "f(P<int, int>, P<P<int, int>, P<int, int> >)");
  EXPECT_GT(demangle(doubling_symbol(10).c_str()).value_or("").size(), 16 * KiB);
  EXPECT_EQ(demangle(doubling_symbol(36).c_str()), std::nullopt);
}

TEST(Demangling, NestsAsDeepAsTheLongestSymbolAllows) {
  const auto pointer = [](size_t depth) { return demangle(text("_Z1f{}i", std::string(depth, 'P')).c_str()); };
  EXPECT_EQ(pointer(1000), text("f(int{})", std::string(1000, '*')));
  EXPECT_EQ(pointer(1'000'000), std::nullopt);
}

}  // namespace
}  // namespace cudawatch
