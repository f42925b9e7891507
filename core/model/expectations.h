#pragma once
#include <algorithm>
#include <array>
#include <atomic>

#include "core/rule.h"

namespace cudawatch {

// The rules that tests are provoking on purpose. An expectation holds for every thread, since a framework may make the
// failing call on one of its own.
class Expectations {
 public:
  // The others are worked out from how the process ends, and so belong to no stretch of it.
  static constexpr bool can_expect(Rule rule) {
    return std::ranges::count(
               std::array{Rule::leak, Rule::growth, Rule::hang, Rule::crash, Rule::budget, Rule::coverage}, rule) == 0;
  }

  // Each returns how many findings of the rule have been excused so far.
  int64_t begin(Rule rule) {
    ++of(rule).open;
    return of(rule).excused;
  }
  int64_t end(Rule rule) {
    for (int open = of(rule).open; open > 0 && !of(rule).open.compare_exchange_weak(open, open - 1);) continue;
    return of(rule).excused;
  }

  bool is_open(Rule rule) { return of(rule).open > 0; }
  void count(Rule rule, int64_t change) { of(rule).excused += change; }

 private:
  struct OfRule {
    std::atomic<int> open = 0;
    std::atomic<int64_t> excused = 0;
  };

  OfRule& of(Rule rule) { return rules_[static_cast<size_t>(rule)]; }

  std::array<OfRule, all_rules.size()> rules_{};
};

}  // namespace cudawatch
