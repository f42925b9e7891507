#include "core/rules/non_finite.h"

#include "core/rules/contested_finding.h"
#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

std::string_view what_was_added(const NonFinite& found) {
  if (found.new_nans == 0) return "an infinity";
  return found.new_infinities == 0 ? "a NaN" : "a NaN or an infinity";
}

}  // namespace

Finding non_finite(const Launch& launch, const NonFinite& found) {
  Finding finding = about_launch(Rule::non_finite, launch);
  const bool may_pass_on = found.earlier_nan && found.new_infinities == 0;
  finding.message = text("{} {} in its launch number {}, to element {} of argument {}", short_name(finding.kernel),
                         may_pass_on ? "was given a NaN, and passed one on" : text("wrote {}", what_was_added(found)),
                         found.launch_number, found.element, found.argument.number);
  finding.notes.push_back(text("that launch added {} and {} to this {} buffer", count_text(found.new_nans, "NaN"),
                               count_text(found.new_infinities, "infinity", "infinities"), found.element_type));
  finding.details.update({{"launch_number", found.launch_number},
                          {"argument", found.argument.number},
                          {"element", found.element},
                          {"element_type", found.element_type},
                          {"nans", found.new_nans},
                          {"infinities", found.new_infinities}});
  add_history(finding, found.argument.buffer);
  finding.hint =
      "its inputs were finite, so look for an overflow, a division by zero, or a root or logarithm out of range";
  if (found.earlier_nan) {
    finding.hint =
        text("argument {} already held a NaN, from a copy or from work that was not checked", *found.earlier_nan);
  } else if (found.earlier_poison && found.new_nans > 0) {
    const size_t number = found.earlier_poison->number;
    finding.message += text(", probably from uninitialised memory in argument {}", number);
    finding.related.push_back({text("argument {}, still holding --poison's pattern, was allocated", number),
                               found.earlier_poison->buffer.stack});
    finding.details["uninitialised_argument"] = number;
    finding.hint = "fill the buffer before a kernel reads it, since cudaMalloc does not clear memory";
  } else if (found.earlier_infinity) {
    finding.hint = text("argument {} held an infinity, and inf - inf or inf * 0 is a NaN", *found.earlier_infinity);
  }
  return finding;
}

Finding non_finite_among(std::span<const Launch> launches, const NonFinite& found, const Rerun& rerun) {
  const Buffer& buffer = found.argument.buffer;
  const std::string action = text("wrote {} to {}", what_was_added(found), buffer_text(buffer));
  Finding finding = contested_finding(Rule::non_finite, launches, action, buffer, rerun, Check::sync);
  finding.notes.push_back(text("it is {} element {} of the first suspect's argument {}", found.element_type,
                               found.element, found.argument.number));
  return finding;
}

}  // namespace cudawatch::rules
