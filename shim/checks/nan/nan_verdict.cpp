#include "shim/checks/nan/nan_verdict.h"
#include "core/rules/non_finite.h"

namespace cudawatch {
namespace {

using Role = Target::Role;
using scan::Tallies;

uint64_t rise(uint64_t before, uint64_t after) { return after > before ? after - before : 0; }
uint64_t nans_in(const Tallies& tallies) { return tallies[scan::computed_nan].count + tallies[scan::other_nan].count; }

constexpr uint64_t nowhere = UINT64_MAX;

// The address of an element of this sort that was not so before, if the scans show one.
uint64_t surely_new(const scan::Tally& before, const scan::Tally& after) {
  if (after.count <= before.count) return nowhere;
  if (after.first() < before.first()) return after.first();
  return after.last > before.last ? after.last : nowhere;
}

Argument argument_of(const Target& target) {
  return {
      .number = target.argument, .points = Argument::Points::live, .pointer = target.begin, .buffer = target.buffer};
}

class Comparison {
 public:
  Comparison(const Targets& targets, const scan::Reading& before, const scan::Reading& after)
      : targets_(targets.list), before_(before.ranges), after_(after.ranges) {}

  // A target whose index passes the test. Inputs, which come last, are the likelier causes.
  template <class Test>
  const Target* find(Test test) const {
    for (size_t i = targets_.size(); i-- > 0;) {
      if (test(i)) return &targets_[i];
    }
    return nullptr;
  }

  const Target* with_infinity() const {
    return find([&](size_t i) { return before_[i][scan::infinity].count > 0; });
  }

  // One that the kernel did not just overwrite.
  const Target* with_nan() const {
    return find([&](size_t i) {
      const bool kept = targets_[i].role == Role::output && nans_in(after_[i]) == nans_in(before_[i]);
      return nans_in(before_[i]) > 0 && (targets_[i].role == Role::input || kept);
    });
  }

  // A fresh output holds poison too. That is a cause only if all of it that was overwritten became NaN, as in `+=`.
  const Target* with_poison(size_t output, uint64_t nans) const {
    const auto held = [&](size_t i) { return before_[i][scan::poison].count; };
    const auto left = [&](size_t i) {
      return targets_[i].role == Role::output ? after_[i][scan::poison].count : held(i);
    };
    const Target* read = find([&](size_t i) { return i != output && held(i) > 0 && left(i) == held(i); });
    if (read != nullptr) return read;
    return rise(left(output), held(output)) == nans ? &targets_[output] : nullptr;
  }

 private:
  const std::vector<Target>& targets_;
  const std::array<Tallies, scan::max_ranges>&before_, &after_;
};

}  // namespace

std::optional<NanVerdict> nan_verdict(const Launch& launch, uint64_t launch_number, const Targets& targets,
                                      const scan::Reading& before, const scan::Reading& after, const Memory& memory) {
  const Comparison comparison(targets, before, after);
  const Target* infinite = comparison.with_infinity();
  const bool may_pass_on_infinities = infinite != nullptr || targets.given_infinity;

  for (size_t i = 0; i < targets.list.size() && targets.list[i].role == Role::output; ++i) {
    const Target& target = targets.list[i];
    const Tallies &was = before.ranges[i], &is = after.ranges[i];
    const ElementFormat format = format_of(target.element);
    rules::NonFinite found{
        .launch_number = launch_number, .argument = argument_of(target), .element_type = format.name};
    found.new_nans = rise(nans_in(was), nans_in(is));
    found.new_infinities = may_pass_on_infinities ? 0 : rise(was[scan::infinity].count, is[scan::infinity].count);
    if (found.new_nans == 0 && found.new_infinities == 0) continue;

    uint64_t first_new = nowhere, first = nowhere;
    for (const scan::Sort sort : {scan::infinity, scan::computed_nan, scan::other_nan}) {
      if ((sort == scan::infinity ? found.new_infinities : found.new_nans) == 0) continue;
      first_new = std::min(first_new, surely_new(was[sort], is[sort]));
      first = std::min(first, is[sort].first());
    }
    found.element = ((first_new != nowhere ? first_new : first) - target.begin) / format.bytes;
    if (found.new_nans > 0) {
      if (const Target* source = comparison.with_poison(i, found.new_nans)) {
        found.earlier_poison = argument_of(*source);
      } else if (const Target* holder = comparison.with_nan()) {
        found.earlier_nan = holder->argument;
      }
      if (infinite != nullptr) found.earlier_infinity = infinite->argument;
    }

    found.argument.buffer =
        memory.innermost(target.begin + found.element * format.bytes, launch.tensor_clock, target.buffer);
    NanVerdict verdict{rules::non_finite(launch, found), found, target};
    verdict.was_clean = nans_in(was) + was[scan::infinity].count == 0;
    verdict.may_pass_on = found.new_infinities == 0 && comparison.with_nan() != nullptr;
    std::vector<std::string>& notes = verdict.finding.notes;
    if (first_new == nowhere) notes.emplace_back("the buffer held some before, and that element may be one of those");
    if (!found.earlier_poison) {
      notes.push_back(text("if it does so on purpose, leave it out with --nan-kernels '!{}'",
                           verdict.finding.kernel.substr(0, verdict.finding.kernel.find('<'))));
    }
    return verdict;
  }
  return std::nullopt;
}

bool replaced_nans(const Targets& targets, const scan::Reading& before, const scan::Reading& after) {
  for (size_t i = 0; i < targets.list.size() && targets.list[i].role == Role::output; ++i) {
    if (after.ranges[i][scan::computed_nan].count > before.ranges[i][scan::computed_nan].count) return true;
  }
  return false;
}

}  // namespace cudawatch
