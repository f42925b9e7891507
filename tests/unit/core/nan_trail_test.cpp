#include "core/model/nan_trail.h"

#include <gmock/gmock.h>

#include <cmath>

#include "core/model/op_traits.h"
#include "core/rules/non_finite_op.h"

namespace cudawatch::test {
namespace {

using testing::HasSubstr;

constexpr Values finite_values{.least = -2, .most = 300};
constexpr Values overflown{.plus_infinities = 3, .minus_infinities = 1};
constexpr Values masked{.minus_infinities = 5};
constexpr Values with_nans{.nans = 2};

class Trail : public testing::Test {
 protected:
  ScannedTensor tensor(Values values) {
    ++tensors;
    return {{512 * tensors, tensors}, 1, Element::f16, 16, false, values};
  }

  // Returns its result.
  ScannedTensor run(std::string_view name, std::vector<ScannedTensor> inputs, Values result, ScannedOp op = {}) {
    op.name = name;
    op.place.phase = phase;
    op.inputs = std::move(inputs);
    op.outputs = {tensor(result)};
    op.outputs.front().argument = name.ends_with('_') ? 1 : 0;
    follow(op);
    return op.outputs.front();
  }

  void follow(const ScannedOp& op) { note(trail.follow(op)); }
  void read_number(const ScannedTensor& value) { follow({.name = "item", .returns_number = true, .inputs = {value}}); }
  void unscale(const ScannedTensor& gradient) {
    follow({.name = "unscale", .checks_gradients = true, .inputs = {gradient}});
  }

  void note(const NanTrail::OriginRef& origin) {
    if (origin) findings.push_back(rules::non_finite_op(*origin, "fc (Linear)"));
  }

  std::vector<std::string> blamed() {
    note(trail.settle_at_exit());
    std::vector<std::string> names;
    names.reserve(findings.size());
    for (const Finding& finding : findings) names.push_back(text("{} {}", name_of(finding.severity), finding.topic));
    return names;
  }

  NanTrail trail;
  Phase phase = Phase::forward;
  uint64_t tensors = 0;
  std::vector<Finding> findings;
};

TEST_F(Trail, BlamesTheFirstOpAndNoneThatPassesItOn) {
  ScannedTensor hidden = run("linear", {tensor(finite_values)}, overflown, {.place = {.step = 4}});
  for (int i = 0; i < 100; ++i) hidden = run("softmax", {hidden}, with_nans);
  ASSERT_EQ(findings.size(), 1);
  read_number(hidden);
  EXPECT_THAT(blamed(), testing::ElementsAre("error linear"));
  EXPECT_EQ(findings[0].message, "linear made an infinity from finite inputs, in layer fc (Linear), in step 4");
  EXPECT_THAT(findings[0].notes, testing::Contains("argument 1 (16 f16 values) ran from -2 to 300"));
  EXPECT_THAT(findings[0].hint, HasSubstr("65504"));
}

TEST_F(Trail, IsQuietAboutWhatIsAbsorbed) {
  run("nan_to_num", {run("div", {tensor(finite_values)}, with_nans)}, finite_values);
  run("softmax", {run("add", {run("log", {tensor(finite_values)}, masked)}, masked)}, finite_values);
  read_number(run("full", {}, with_nans, {.given_nan = true}));
  EXPECT_THAT(blamed(), testing::IsEmpty());
}

TEST_F(Trail, KeepsABranchThatIsNotAbsorbed) {
  const ScannedTensor made = run("div", {tensor(finite_values)}, with_nans);
  run("mul", {made}, with_nans);
  run("nan_to_num", {made}, finite_values);
  follow({.name = "isnan", .inputs = {made}});
  EXPECT_THAT(blamed(), testing::ElementsAre("error div"));
}

TEST_F(Trail, BlamesAnOpThatMakesANanOfAMask) {
  run("softmax", {run("masked_fill", {tensor(finite_values)}, masked, {.given_infinity = true})}, with_nans);
  EXPECT_THAT(blamed(), testing::ElementsAre("error softmax"));
  EXPECT_THAT(findings[0].message, HasSubstr("made a NaN from an infinity that it was given"));
}

TEST_F(Trail, BlamesNegativeInfinitiesOnceTheyWorsen) {
  run("mul", {run("log", {tensor(finite_values)}, masked)}, with_nans, {.launch = {.stack = StackId{7}}});
  EXPECT_THAT(blamed(), testing::ElementsAre("error log"));
  EXPECT_EQ(findings[0].related.at(0).stack, StackId{7});
}

TEST_F(Trail, WarnsOfOlderNansOnlyWhereTheyAreUsed) {
  ScannedTensor unset = tensor(finite_values);
  unset.is_unset = true;
  run("cat", {run("to", {unset}, overflown), tensor(with_nans)}, with_nans);
  EXPECT_THAT(blamed(), testing::IsEmpty());
  read_number(run("linear", {tensor(with_nans)}, with_nans));
  EXPECT_THAT(blamed(), testing::ElementsAre("warning linear"));
  EXPECT_THAT(findings[0].message, HasSubstr("passed on"));
}

TEST_F(Trail, SettlesOnceTheValuesAreGone) {
  run("div", {tensor(finite_values)}, with_nans);
  EXPECT_EQ(trail.settle_dropped([](TensorId) { return true; }), nullptr);
  EXPECT_NE(trail.settle_dropped([](TensorId) { return false; }), nullptr);
}

TEST_F(Trail, BlamesAGradientThatReachesAWeight) {
  phase = Phase::backward;
  const ScannedTensor gradient = run("mm", {tensor(finite_values)}, overflown);
  read_number(gradient);
  EXPECT_THAT(findings, testing::IsEmpty());
  phase = Phase::optimiser;
  run("add_", {gradient}, overflown);
  EXPECT_EQ(findings.size(), 1);
}

TEST_F(Trail, LetsAnOptimiserAbsorbItsOwnTemporaries) {
  phase = Phase::optimiser;
  run("where", {run("div", {tensor(finite_values)}, with_nans)}, finite_values);
  EXPECT_THAT(blamed(), testing::IsEmpty());
}

TEST_F(Trail, KeepsAnErrorBehindAWarning) {
  run("exp", {tensor(finite_values)}, overflown);
  read_number(run("sum", {tensor(with_nans)}, with_nans));
  EXPECT_THAT(blamed(), testing::ElementsAre("warning sum", "error exp"));
}

TEST_F(Trail, BlamesAnOverflowBesideAMask) {
  run("softmax", {run("baddbmm", {run("log", {tensor(finite_values)}, masked)}, overflown)}, with_nans);
  EXPECT_THAT(blamed(), testing::ElementsAre("error baddbmm"));
}

TEST_F(Trail, LetsAScalerSkipStepsButNotForEver) {
  const auto skip = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      phase = Phase::backward;
      const ScannedTensor gradient = run("mm", {tensor(finite_values)}, overflown);
      phase = Phase::forward;
      unscale(gradient);
      read_number(run("clip", {gradient}, with_nans));
    }
  };
  skip(60);
  unscale(tensor(finite_values));
  skip(60);
  EXPECT_THAT(blamed(), testing::IsEmpty());
  skip(60);
  EXPECT_THAT(blamed(), testing::ElementsAre("warning mm"));
}

TEST(OpTraits, FollowFromTheName) {
  EXPECT_TRUE(OpTraits("aten::add_").writes_first);
  EXPECT_TRUE(OpTraits("aten::__iand__").writes_first);
  EXPECT_FALSE(OpTraits("aten::__and__").writes_first);
  EXPECT_TRUE(OpTraits("aten::copy_").overwrites_first);
  EXPECT_TRUE(OpTraits("aten::_fused_adamw_").writes_lists);
  EXPECT_FALSE(OpTraits("aten::_scaled_dot_product_flash_attention_backward").pads_later_results);
}

TEST(Elements, HaveTheirValues) {
  EXPECT_EQ(value_of(0x7bff, Element::f16), 65504);
  EXPECT_EQ(value_of(0x8001, Element::f16), -std::ldexp(1, -24));
  EXPECT_EQ(value_of(0xfc00, Element::f16), -HUGE_VAL);
  EXPECT_EQ(value_of(0xc040, Element::bf16), -3);
  EXPECT_EQ(value_of(0x3ff8000000000000, Element::f64), 1.5);
}

}  // namespace
}  // namespace cudawatch::test
