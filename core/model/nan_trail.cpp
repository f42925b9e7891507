#include "core/model/nan_trail.h"

#include <algorithm>

namespace cudawatch {
namespace {

using Cause = NanOrigin::Cause;

// Code that expects a NaN deals with it within a few ops.
constexpr uint64_t spread_beyond_doubt = 32;

// By then a GradScaler has halved its scale to nothing.
constexpr uint64_t skipped_steps_beyond_doubt = 64;

constexpr size_t most_marks = 65536;
constexpr size_t most_suspects = 256;
constexpr size_t most_ends = 256;

bool is_same(TensorId a, TensorId b) {
  return a.address == b.address && (a.birth == b.birth || a.birth == 0 || b.birth == 0);
}

bool was_made(const NanOrigin& origin) {
  return origin.cause == Cause::finite_inputs || origin.cause == Cause::infinity;
}
bool is_suspect(const NanOrigin& origin) { return was_made(origin) && !origin.is_settled && !origin.is_only_negative; }

// Which of two that meet in one op accounts for its results.
bool outranks(const NanOrigin& a, const NanOrigin& b) {
  const auto rank = [](const NanOrigin& each) {
    return std::tuple(each.is_only_negative, each.is_settled, !was_made(each), each.number);
  };
  return rank(a) < rank(b);
}

// Negating a mask would leave none of its -inf.
bool overflows_beside_a_mask(const ScannedOp& op, const Values& made) {
  return made.plus_infinities > 0 && made.minus_infinities > 0 && !op.given_infinity &&
         std::ranges::none_of(op.inputs, &Values::are_worse_than_a_mask, &ScannedTensor::values);
}

std::optional<Cause> cause_of(const ScannedOp& op, const Values& made) {
  const auto any_input = [&](auto test) { return std::ranges::any_of(op.inputs, test); };
  if (!op.may_be_blamed || op.given_nan) return Cause::excused;
  if (any_input([](const ScannedTensor& each) { return each.is_unset; })) return Cause::unset_input;
  if (op.has_unscanned_input || any_input([](const ScannedTensor& each) { return each.values.nans > 0; }))
    return made.nans > 0 ? std::optional(Cause::given) : std::nullopt;
  if (overflows_beside_a_mask(op, made)) return Cause::finite_inputs;
  if (op.given_infinity || any_input([](const ScannedTensor& each) { return each.values.infinities() > 0; }))
    return made.nans > 0 ? std::optional(Cause::infinity) : std::nullopt;
  return Cause::finite_inputs;
}

}  // namespace

NanTrail::OriginRef NanTrail::origin_in(TensorId tensor) const {
  const auto found = marks_.find(tensor.address);
  return found != marks_.end() && is_same(tensor, {tensor.address, found->second.birth}) ? found->second.origin
                                                                                         : nullptr;
}

void NanTrail::close_end(TensorId tensor) {
  if (const OriginRef origin = origin_in(tensor))
    std::erase_if(origin->ends, [&](TensorId end) { return is_same(end, tensor); });
}

NanTrail::OriginRef NanTrail::begin_origin(const ScannedOp& op, size_t output) {
  const std::optional<Cause> cause = cause_of(op, op.outputs[output].values);
  if (!cause) return nullptr;
  // After a finding, an infinity of unknown origin is likely to be the same one, come by a way that is not followed.
  const bool is_settled = cause == Cause::excused || (has_blamed_ && cause != Cause::finite_inputs);
  const Values& made = op.outputs[output].values;
  return std::make_shared<NanOrigin>(NanOrigin{.op = op,
                                               .cause = *cause,
                                               .output = output,
                                               .number = ++origins_,
                                               .is_only_negative = !made.are_worse_than_a_mask(),
                                               .is_settled = is_settled});
}

void NanTrail::mark(const ScannedOp& op, const ScannedTensor& output, const OriginRef& origin) {
  if (marks_.size() >= most_marks)
    std::erase_if(marks_, [](const auto& each) { return !each.second.origin->is_listed; });
  marks_[output.id.address] = {output.id.birth, origin};
  if (origin->ends.size() < most_ends) origin->ends.push_back(output.id);
  if (origin->is_only_negative && output.values.are_worse_than_a_mask()) {
    origin->is_only_negative = false;
    origin->worsened = op.name;
    origin->worsened_stack = op.launch.stack;
  }
  if (!is_suspect(*origin) || origin->is_listed) return;
  if (suspects_.size() == most_suspects) drop_absorbed();
  if (suspects_.size() == most_suspects) return;
  origin->is_listed = true;
  suspects_.insert(std::ranges::upper_bound(suspects_, origin->number, {}, &NanOrigin::number), origin);
}

// The scaler skips a step whose gradients are not finite, wherever in the backward pass, or on whichever rank, they
// overflowed.
NanTrail::OriginRef NanTrail::check_gradients(const ScannedOp& op, const OriginRef& source) {
  has_scaler_ = true;
  const auto excused = std::make_shared<NanOrigin>(NanOrigin{.cause = Cause::excused, .is_settled = true});
  bool is_skipped = false;
  for (const ScannedTensor& input : op.inputs) {
    if (input.values.are_finite()) continue;
    is_skipped = true;
    marks_[input.id.address] = {input.id.birth, excused};
  }
  skipped_steps_ = is_skipped ? skipped_steps_ + 1 : 0;
  if (skipped_steps_ == skipped_steps_beyond_doubt && source && was_made(*source) && !has_blamed_) {
    source->skipped_steps = skipped_steps_;
    return settle(source);
  }
  for (const OriginRef& origin : suspects_) origin->is_settled |= origin->op.place.phase == Phase::backward;
  drop_absorbed();
  return nullptr;
}

NanTrail::OriginRef NanTrail::follow(const ScannedOp& op) {
  OriginRef source;
  for (const ScannedTensor& input : op.inputs) {
    const OriginRef origin = input.values.are_finite() ? nullptr : origin_in(input.id);
    if (origin && (!source || outranks(*origin, *source))) source = origin;
  }
  if (op.checks_gradients) return check_gradients(op, source);

  // An op without floating-point results, such as isnan, neither absorbs a value nor passes it on. A bare kernel may
  // have written just what was there before.
  for (const ScannedTensor& input : op.inputs) {
    if ((!op.outputs.empty() || op.name.empty()) && !input.values.are_finite()) close_end(input.id);
  }
  bool has_spread = false, is_in_place = false;
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    const ScannedTensor& output = op.outputs[i];
    if (!marks_.empty()) close_end(output.id);
    if (output.values.are_finite()) continue;
    if (!source || (source->is_only_negative && overflows_beside_a_mask(op, output.values)))
      source = begin_origin(op, i);
    if (source) {
      mark(op, output, source);
      has_spread = true;
      is_in_place = is_in_place || output.argument != 0;
    } else {
      marks_.erase(output.id.address);
    }
  }
  if (!source || source->is_settled) return nullptr;

  source->spread += has_spread ? 1 : 0;
  const bool reaches_weights = is_in_place && op.place.phase == Phase::optimiser && !source->is_only_negative;
  // Padding and unused parts of buffers are copied about, so what no op made counts only where it is surely used.
  if (!was_made(*source)) return reaches_weights || op.returns_number ? settle(source) : nullptr;
  // A gradient that comes out of a layer's forward pass has been added to a weight by other means.
  const bool is_in_a_layer = has_spread && op.place.phase == Phase::forward && op.place.layer != 0;
  if (source->op.place.phase == Phase::backward) return reaches_weights || is_in_a_layer ? settle(source) : nullptr;
  if (source->is_only_negative) return op.returns_number ? settle(source) : nullptr;
  const bool is_used = reaches_weights || op.returns_number || op.copies_to_host;
  return is_used || source->spread > spread_beyond_doubt ? settle(source) : nullptr;
}

// Whatever else is about at the time of an error is likely to have the same cause.
NanTrail::OriginRef NanTrail::settle(OriginRef origin) {
  origin->is_settled = true;
  if (origin->is_only_negative || !was_made(*origin)) return origin;
  has_blamed_ = true;
  for (const OriginRef& other : suspects_) other->is_settled = true;
  drop_absorbed();
  return origin;
}

void NanTrail::drop_absorbed() {
  std::erase_if(suspects_, [](const OriginRef& origin) {
    origin->is_listed = !origin->is_settled && !origin->ends.empty();
    return !origin->is_listed;
  });
}

NanTrail::OriginRef NanTrail::settle_dropped(const std::function<bool(TensorId)>& is_live) {
  drop_absorbed();
  const auto found = std::ranges::find_if(suspects_, [&](const OriginRef& origin) {
    return origin->op.place.phase != Phase::backward && std::ranges::none_of(origin->ends, is_live);
  });
  return found != suspects_.end() ? settle(*found) : nullptr;
}

NanTrail::OriginRef NanTrail::settle_at_exit() {
  drop_absorbed();
  const auto found = std::ranges::find_if(
      suspects_, [&](const OriginRef& origin) { return origin->op.place.phase != Phase::backward || !has_scaler_; });
  return found != suspects_.end() ? settle(*found) : nullptr;
}

}  // namespace cudawatch
