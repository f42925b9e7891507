#include "core/rules/non_finite_op.h"

#include <algorithm>

#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

constexpr size_t most_inputs_shown = 4;

std::string non_finite_text(const Values& values) {
  std::vector<std::string> parts;
  if (values.nans > 0) parts.push_back(count_text(values.nans, "NaN"));
  if (values.infinities() > 0) parts.push_back(count_text(values.infinities(), "infinity", "infinities"));
  return join(parts, " and ");
}

std::string input_text(const ScannedTensor& input) {
  const Values& values = input.values;
  std::vector<std::string> parts;
  if (values.least <= values.most) parts.push_back(text("ran from {:.4g} to {:.4g}", values.least, values.most));
  if (!values.are_finite()) parts.push_back("held " + non_finite_text(values));
  return text("argument {} ({} {} {}) {}", input.argument, input.elements, format_of(input.element).name,
              input.elements == 1 ? "value" : "values", join(parts, ", and "));
}

std::string what_happened(const NanOrigin& origin) {
  const Values& made = origin.op.outputs[origin.output].values;
  const std::string_view what = made.nans > 0 ? "a NaN" : made.plus_infinities > 0 ? "an infinity" : "-inf";
  switch (origin.cause) {
    case NanOrigin::Cause::finite_inputs:
      return text(
          "made {} from finite inputs{}", what,
          std::ranges::all_of(origin.op.inputs, &Values::are_finite, &ScannedTensor::values) ? "" : " and a mask");
    case NanOrigin::Cause::infinity:
      return "made a NaN from an infinity that it was given";
    case NanOrigin::Cause::unset_input:
      return text("read a tensor that nothing had written, and its result holds {}", what);
    default:
      return "passed on a NaN that no op on this GPU had made";
  }
}

std::string when_text(const ScannedOp& op, std::string_view layer) {
  std::string words;
  if (!op.place.node.empty()) words += text(", in {}", op.place.node);
  if (!layer.empty()) words += text("{} layer {}", op.place.node.empty() ? ", in" : " of", layer);
  if (op.replay != 0) return words + text(", in replay {} of its graph", op.replay);
  if (op.place.step != 0) return words + text(", in step {}", op.place.step);
  return words + text(", in its {} number {}", op.name.empty() ? "launch" : "call", op.run);
}

std::string_view hint_for(const NanOrigin& origin) {
  if (origin.cause == NanOrigin::Cause::unset_input)
    return "torch.empty does not clear memory, so write the tensor before using it";
  if (origin.cause == NanOrigin::Cause::given)
    return "check the data that is copied to the GPU, with torch.isfinite(x).all()";
  if (origin.cause == NanOrigin::Cause::infinity)
    return "inf - inf and inf * 0 are NaN, so look for a row that is masked whole, or a product with a mask";
  const ScannedTensor& output = origin.op.outputs[origin.output];
  if (output.element == Element::f16 && output.values.infinities() > 0)
    return "f16 overflows at 65504, so compute this in bf16 or f32, or keep its inputs smaller";
  if (origin.op.place.phase == Phase::backward)
    return "a root, logarithm or norm has no finite gradient at 0, so add a small number to its input";
  return "look for an overflow, a division by zero, or a root or logarithm out of range";
}

}  // namespace

Finding non_finite_op(const NanOrigin& origin, std::string_view layer) {
  const ScannedOp& op = origin.op;
  const ScannedTensor& output = op.outputs[origin.output];
  Finding finding = about_work(Rule::non_finite, op.name, op.launch);
  const std::string name = op.name.empty() ? short_name(finding.kernel) : std::string(op.name);
  finding.topic = op.name;
  finding.message = text("{} {}{}", name, what_happened(origin), when_text(op, layer));
  finding.hint = hint_for(origin);

  finding.notes.push_back(text("{} holds {} among {} {} {}",
                               output.argument != 0 ? text("argument {} now", output.argument) : "its result",
                               non_finite_text(output.values), output.elements, format_of(output.element).name,
                               output.elements == 1 ? "value" : "values"));
  Json ranges = Json::array();
  for (const ScannedTensor& input : op.inputs) {
    if (ranges.size() == most_inputs_shown) break;
    finding.notes.push_back(input_text(input));
    ranges.push_back({{"argument", input.argument}, {"element_type", format_of(input.element).name}});
    if (input.values.least <= input.values.most)
      ranges.back().update({{"least", input.values.least}, {"most", input.values.most}});
  }
  finding.details.update({{"element_type", format_of(output.element).name},
                          {"nans", output.values.nans},
                          {"infinities", output.values.infinities()},
                          {"launch_number", op.replay != 0 ? op.replay : op.run},
                          {"inputs", ranges}});
  if (!op.name.empty()) finding.details["op"] = op.name;
  if (!layer.empty()) finding.details["layer"] = layer;
  if (op.place.step != 0) finding.details["step"] = op.place.step;
  if (output.argument != 0) finding.details["argument"] = output.argument;

  if (op.place.forward_stack != StackId::none)
    finding.related.push_back({"its forward op was called", op.place.forward_stack});
  if (op.replay != 0) finding.related.push_back({"its graph was launched", op.replay_stack});
  if (origin.worsened_stack != StackId::none) {
    finding.related.push_back(
        {text("that became NaN or +inf in {}", origin.worsened.empty() ? "a kernel" : origin.worsened),
         origin.worsened_stack});
  }
  if (origin.skipped_steps != 0)
    finding.notes.push_back(text("the GradScaler has skipped {} steps in a row", origin.skipped_steps));
  const bool is_older = origin.cause == NanOrigin::Cause::given || origin.cause == NanOrigin::Cause::unset_input;
  if (is_older || origin.skipped_steps != 0 || origin.is_only_negative) finding.severity = Severity::warning;
  return finding;
}

}  // namespace cudawatch::rules
