#include "core/rules/copy_arguments.h"

#include "core/rules/api_error.h"
#include "core/rules/wording.h"
#include "core/topics.h"

namespace cudawatch::rules {
namespace {

struct NamedSide {
  std::string_view role;
  const CopySide& side;
};
using BothSides = std::array<NamedSide, 2>;

bool is_misplaced(const CopySide& side) {
  return side.said != Space::any && side.found != Space::any && side.found != side.said;
}

std::string_view space_text(Space space) { return space == Space::host ? "plain host memory" : "device memory"; }

std::string kind_text(Space from, Space to) {
  const auto word = [](Space space) { return space == Space::host ? "Host" : "Device"; };
  return text("cudaMemcpy{}To{}", word(from), word(to));
}

bool describe_pitch(Finding& finding, std::string_view api, const BothSides& sides) {
  for (const auto& [role, side] : sides) {
    if (side.pitch >= side.row_bytes) continue;
    finding.message = text("{} was refused: its {}'s pitch is {} bytes, less than its rows of {} bytes", api, role,
                           side.pitch, side.row_bytes);
    finding.hint = "a pitch is the distance from one row's start to the next, in bytes and not in elements";
    finding.details.update(
        {{"problem", "pitch"}, {"role", role}, {"pitch", side.pitch}, {"row_bytes", side.row_bytes}});
    return true;
  }
  return false;
}

std::string direction_hint(bool is_runtime, const CopySide& to, const CopySide& from) {
  const auto actual = [](const CopySide& side) {
    return is_misplaced(side) ? side.found.value_or(side.said) : side.said;
  };
  const bool is_swapped = is_misplaced(to) && is_misplaced(from) && to.said != from.said;
  const std::string_view first =
      is_swapped ? "the destination comes first: swap the pointers" : "pass the pointer that was meant";
  if (!is_runtime) return text("{}, or call cuMemcpy, which takes the direction from the pointers", first);
  return text("{}, or use {} or cudaMemcpyDefault", first, kind_text(actual(from), actual(to)));
}

bool describe_direction(Finding& finding, std::string_view api, const BothSides& sides) {
  const CopySide& to = sides[0].side;
  const CopySide& from = sides[1].side;
  // A pointer to nothing would be refused in any direction.
  if (!to.found || !from.found) return false;
  std::vector<std::string> mismatches;
  for (const auto& [role, side] : sides) {
    if (!is_misplaced(side)) continue;
    mismatches.push_back(text("its {} is {}", role, space_text(side.found.value_or(Space::any))));
    if (side.buffer) finding.related.push_back(allocation_of(*side.buffer, text("the {}", role)));
  }
  if (mismatches.empty()) return false;
  const bool is_runtime = api.starts_with("cuda") && to.said != Space::any && from.said != Space::any;
  const std::string stated = is_runtime ? "was told " + kind_text(from.said, to.said) : "was refused for its direction";
  finding.message = text("{} {}{} {}", api, stated, is_runtime ? ", but" : ":", join(mismatches, " and "));
  finding.hint = direction_hint(is_runtime, to, from);
  finding.details["problem"] = "direction";
  return true;
}

bool describe_unknown_direction(Finding& finding, const FailedCall& call) {
  if (call.code != invalid_direction) return false;
  finding.message = text("{} was given a cudaMemcpyKind that it does not take", call.api);
  finding.hint = "check the order of the arguments, whose last is a direction such as cudaMemcpyDefault";
  finding.details["problem"] = "direction";
  return true;
}

}  // namespace

std::optional<Finding> copy_arguments(const FailedCall& call, const CopySide& destination, const CopySide& source,
                                      const Origin& origin) {
  // It keeps the topic that it has as an api-error, and so its fingerprint.
  Finding finding = api_error(call, origin);
  finding.rule = Rule::copy_arguments;
  if (finding.severity != Severity::note) finding.severity = info_of(finding.rule).severity;
  const BothSides sides{{{topics::destination, destination}, {topics::source, source}}};
  if (!describe_pitch(finding, call.api, sides) && !describe_direction(finding, call.api, sides) &&
      !describe_unknown_direction(finding, call)) {
    return std::nullopt;
  }
  finding.notes.insert(finding.notes.begin(), text("it returned {} ({}), and wrote nothing", call.error, call.code));
  return finding;
}

}  // namespace cudawatch::rules
