#include "core/scope.h"

#include <thread>

#include "tests/unit/core/watched.h"

namespace cudawatch::test {
namespace {

void add_other_scopes(ScopeTable& scopes, size_t count) {
  for (size_t i = 0; i < count; ++i) scopes.add(text("other {}", i));
}

TEST(ScopeTable, ForgetsAScopeRatherThanGiveAnother) {
  Watched model;
  const ScopeId first = model.scopes.add("first");
  add_other_scopes(model.scopes, caps::scopes - 1);
  EXPECT_EQ(model.scopes.text_of(first), "first");
  model.scopes.add("one more");
  EXPECT_EQ(model.scopes.text_of(first), "");
  EXPECT_EQ(model.scopes.hold(first), ScopeId::none);
}

TEST(ScopeTable, RepeatsPushNothingOut) {
  Watched model;
  const ScopeId first = model.scopes.add("first");
  for (size_t i = 0; i < 4 * caps::scopes; ++i) model.scopes.add(i % 2 == 0 ? "forward" : "backward");
  EXPECT_EQ(model.scopes.text_of(first), "first");
}

TEST(ScopeTable, KeepsWhatIsHeldUpToACap) {
  Watched model;
  std::vector<ScopeId> held;
  for (size_t i = 0; i <= caps::held_scopes; ++i) held.push_back(model.scopes.hold(model.scopes.add(text("{}", i))));
  EXPECT_EQ(held.back(), ScopeId::none);
  model.scopes.release(held[1]);
  add_other_scopes(model.scopes, 2 * caps::scopes);
  EXPECT_EQ(model.snapshot().scope(held[0]), "0");
  EXPECT_EQ(model.snapshot().scope(held[1]), "");
  EXPECT_NE(model.scopes.hold(model.scopes.add("late")), ScopeId::none);
}

TEST(ScopeTable, ThreadsNeverReadEachOthersText) {
  Watched model;
  std::vector<std::jthread> threads;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    threads.emplace_back([&, letter] {
      for (size_t i = 0; i < 2 * caps::scopes; ++i) {
        const std::string scope = text("{}{}", i, std::string(i % 100, letter));
        ASSERT_THAT(model.scopes.text_of(model.scopes.add(scope)), testing::AnyOf(scope, ""));
      }
    });
  }
}

TEST(ScopeText, PutsATestFromTheStackBetweenTheProcessAndTheThread) {
  const std::string stored = text("job{}range", scope_divider);
  EXPECT_EQ(scope_text(stored), "job > range");
  EXPECT_EQ(scope_text(stored, "Suite.Name"), "job > Suite.Name > range");
  EXPECT_EQ(scope_text("Suite.Name", "Suite.Name"), "Suite.Name");
  EXPECT_EQ(scope_text(""), "");
}

TEST(MemoryMeter, CountsAPoolsBlocksOnlyWhileItsTensorsAreUnseen) {
  MemoryMeter meter;
  meter.count_allocation(Library::program, 1);
  meter.count_allocation(Library::pytorch, 100);
  EXPECT_EQ(meter.read().bytes, 101);
  meter.count_tensor(Library::pytorch, 10);
  meter.count_tensor(Library::pytorch, -10);
  const MemoryMeter::Reading reading = meter.read();
  EXPECT_EQ(reading.bytes, 0);
  EXPECT_EQ(reading.peak_bytes, 10);
  EXPECT_EQ(meter.read().peak_bytes, 0);
}

}  // namespace
}  // namespace cudawatch::test
