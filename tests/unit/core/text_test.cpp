#include "core/text.h"

#include <gtest/gtest.h>

#include "core/unicode.h"
#include "core/wildcard.h"

namespace cudawatch::test {
namespace {

using namespace std::string_view_literals;

TEST(Wildcards, AreOnlyTheStarAndTheQuestionMark) {
  EXPECT_TRUE(matches_wildcard("*::operator[]", "grid::operator[]"));
  EXPECT_TRUE(matches_wildcard("k<float[3]>*", "k<float[3]>"));
  EXPECT_FALSE(matches_wildcard("[ab]*", "a"));
  EXPECT_TRUE(matches_wildcard(R"(src\*\)", R"(src\gpu\)"));
  EXPECT_TRUE(matches_wildcard("*.cu", ".hidden/a.cu"));
  EXPECT_TRUE(matches_wildcard("{lambda()?1}", "{lambda()#1}"));
  EXPECT_TRUE(matches_wildcard("caf??", "café"));
  EXPECT_FALSE(matches_wildcard("load", "load_model"));
  EXPECT_FALSE(matches_wildcard("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", std::string(1000, 'a')));
}

TEST(Unicode, Utf16IsReadInEitherByteOrderAndMayBeCutShort) {
  EXPECT_EQ(from_utf16("\xff\xfe\xe9\0\x3d\xd8\0\xde"sv), "\uFEFFé\U0001F600");
  EXPECT_EQ(from_utf16("\xfe\xff\0\xe9\xd8\x3d\xde\0"sv), "\uFEFFé\U0001F600");
  EXPECT_EQ(from_utf16("\xff\xfe\xe9\0\x3d\xd8\0"sv), "\uFEFFé");
}

TEST(Unicode, TheJvmsSurrogatesBecomeOneCharacter) {
  EXPECT_EQ(from_modified_utf8("é\xed\xa0\xbd\xed\xb8\x80z"), "é\U0001F600z");
  EXPECT_EQ(from_modified_utf8("z\xed\xa0\xbd"), "z");
  EXPECT_EQ(from_modified_utf8("y\xc0\x80z"), "yz");
}

TEST(ShellCommand, QuotesOnlyWhatNeedsIt) {
  EXPECT_EQ(shell_command({"./app", "--n=1,2", "é", "", "a b", "it's", "*"}),
            R"(./app --n=1,2 é '' 'a b' 'it'\''s' '*')");
}

}  // namespace
}  // namespace cudawatch::test
