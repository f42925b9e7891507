#include "shim/checks/nan/op_scans.h"

#include <algorithm>

#include "core/hash.h"

namespace cudawatch {
namespace {

// Graphs never give theirs back.
constexpr size_t slots_kept_from_graphs = tally::slots / 8;
constexpr size_t most_runs_counted = 1 << 20;

// So many stale NaNs do not all go unless the whole tensor is written.
constexpr uint32_t stale_nans_beyond_chance = 16;

Values values_in(const tally::Tally& tally, Element element) {
  using namespace summary;
  Values values{tally.sums[plus_infinities], tally.sums[minus_infinities],
                tally.sums[computed_nans] + tally.sums[other_nans]};
  const auto value_at = [&](uint32_t key) {
    return value_of(uint64_t{top_of(key)} << 32 >> (64 - 8 * format_of(element).bytes), element);
  };
  if (tally.maxima[highest] == 0) return values;
  values.least = value_at(~tally.maxima[lowest_inverted]);
  values.most = value_at(tally.maxima[highest]);
  return values;
}

// What is left of a tensor's stale bytes can only lower its counts.
void keep_only_new(Values& values, const tally::Tally& before, const tally::Tally& after, bool was_unset) {
  using namespace summary;
  if (was_unset && before.sums[other_nans] >= stale_nans_beyond_chance && after.sums[other_nans] == 0) return;
  const auto has_risen = [&](Sum sum) { return after.sums[sum] > before.sums[sum]; };
  if (!has_risen(plus_infinities)) values.plus_infinities = 0;
  if (!has_risen(minus_infinities)) values.minus_infinities = 0;
  if (!has_risen(computed_nans)) values.nans = 0;
}

}  // namespace

std::optional<summary::Range> summary_range(const Footprint& bytes, Element element) {
  using summary::vector_bytes;
  const ElementFormat format = format_of(element);
  const uint64_t most_before = bytes.is_contiguous() ? bytes.begin % vector_bytes : vector_bytes - format.bytes;
  const uint64_t per_run = (most_before + bytes.run_bytes + vector_bytes - 1) / vector_bytes;
  const uint64_t vectors = per_run * bytes.runs();
  if (vectors > INT32_MAX || bytes.begin % format.bytes != 0) return std::nullopt;
  const auto& [first, second, third] = bytes.axes;
  return summary::Range{.end_block = static_cast<uint32_t>((vectors * vector_bytes - 1) / tally::bytes_per_block + 1),
                        .begin = bytes.begin,
                        .run_bytes = bytes.run_bytes,
                        .strides = {first.stride, second.stride, third.stride},
                        .counts = {static_cast<uint32_t>(first.count), static_cast<uint32_t>(second.count)},
                        .vectors_per_run = static_cast<uint32_t>(per_run),
                        .vectors = static_cast<uint32_t>(vectors),
                        .element_bytes = format.bytes,
                        .exponent = static_cast<uint32_t>(format.exponent_mask << (64 - 8 * format.bytes) >> 32)};
}

std::optional<CUresult> OpScans::read(CUstream stream, std::span<const summary::Range> ranges, bool is_captured,
                                      std::vector<uint32_t>& slots) {
  std::vector<summary::Range> placed(ranges.begin(), ranges.end());
  const auto take_slots = [&] {
    const std::lock_guard lock(mutex_);
    const size_t needed = ranges.size() + (is_captured ? slots_kept_from_graphs : 0);
    if (kernel.free_slots() < needed) judge_what_is_ready();
    if (kernel.free_slots() < needed) return false;
    for (summary::Range& range : placed) range.slot = slots.emplace_back(kernel.take_slot());
    return true;
  };
  if (!take_slots() && (is_captured || !wait_.until(take_slots))) return std::nullopt;
  return kernel.read(stream, placed);
}

void OpScans::add(OpScan scan, bool is_captured) {
  const std::lock_guard lock(mutex_);
  if (is_captured) {
    scan.captured = captured_.size() + 1;
    const auto kept = std::make_shared<const OpScan>(std::move(scan));
    for (const auto* slots : {&kept->before, &kept->after}) {
      for (const uint32_t slot : *slots) captured_[slot] = kept;
    }
    return;
  }
  if (runs_.size() == most_runs_counted) runs_.clear();
  ScannedOp& op = scan.op;
  op.run = ++runs_[op.name.empty() ? number_of(op.launch.kernel)
                                   : hash_of(op.launch.stack, op.place.layer, number_of(op.name.data()))];
  pending_.push_back({std::make_shared<const OpScan>(std::move(scan))});
  judge_what_is_ready();
}

OpScans::Replay OpScans::prepare(const Graph& graph) {
  Replay replay;
  wait_.until([&] {
    const std::lock_guard lock(mutex_);
    judge_what_is_ready();
    if (std::ranges::any_of(pending_, &Pending::replay)) return false;
    for (const uint64_t first_word : graph.own_kernels) {
      if (const auto found = captured_.find(static_cast<uint32_t>(first_word)); found != captured_.end())
        replay.push_back(found->second);
    }
    std::ranges::sort(replay, {}, &OpScan::captured);
    replay.erase(std::unique(replay.begin(), replay.end()), replay.end());
    for (const auto& scan : replay) {
      for (const uint32_t slot : scan->before) kernel.clear(slot);
      for (const uint32_t slot : scan->after) kernel.clear(slot);
    }
    return true;
  });
  return replay;
}

void OpScans::add(const Replay& replay, uint64_t number, const Launch& launch) {
  const std::lock_guard lock(mutex_);
  for (const auto& scan : replay) pending_.push_back({scan, number, launch});
}

// True if none is left.
bool OpScans::judge_what_is_ready() {
  const auto is_ready = [&](uint32_t slot) { return kernel.is_ready(slot); };
  for (; !pending_.empty(); pending_.pop_front()) {
    const OpScan& scan = *pending_.front().scan;
    if (!std::ranges::all_of(scan.after, is_ready) || !std::ranges::all_of(scan.before, is_ready)) return false;
    judge(pending_.front());
    wait_.note_progress();
    if (scan.captured != 0) continue;
    for (const uint32_t slot : scan.before) kernel.give_back(slot);
    for (const uint32_t slot : scan.after) kernel.give_back(slot);
  }
  return true;
}

// A tensor that has changed is an output. It may have been an input too, unless nothing had written it.
void OpScans::compare_sides(const OpScan& scan, ScannedOp& op) const {
  const bool was_given_some = std::ranges::any_of(
      op.inputs, [](const ScannedTensor& each) { return !each.is_unset && each.values.are_worse_than_a_mask(); });
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    const tally::Tally &before = kernel.at(scan.before[i]), &after = kernel.at(scan.after[i]);
    // The pool may have given it the memory of a tensor that was just as full of NaNs.
    if (before.sums == after.sums && !op.inputs[i].is_unset) continue;
    ScannedTensor& output = op.outputs.emplace_back(op.inputs[i]);
    output.values = values_in(after, output.element);
    if (!was_given_some) keep_only_new(output.values, before, after, output.is_unset);
  }
  std::erase_if(op.inputs, [](const ScannedTensor& each) { return each.is_unset; });
}

void OpScans::judge(const Pending& pending) {
  const OpScan& scan = *pending.scan;
  ScannedOp op = scan.op;
  for (size_t i = 0; i < op.inputs.size(); ++i)
    op.inputs[i].values = values_in(kernel.at(scan.before[i]), op.inputs[i].element);
  for (size_t i = 0; i < op.outputs.size(); ++i)
    op.outputs[i].values = values_in(kernel.at(scan.after[i]), op.outputs[i].element);
  if (op.name.empty()) compare_sides(scan, op);
  // An `out=` argument was scanned before it was known to be one.
  std::erase_if(op.inputs, [](const ScannedTensor& each) { return each.argument == 0; });
  op.replay = pending.replay;
  op.replay_stack = pending.replayed_by.stack;
  if (op.replay != 0) op.launch.scope = pending.replayed_by.scope;
  blame(trail_.follow(op));
}

void OpScans::blame(const NanTrail::OriginRef& origin) {
  if (origin) names_.report(*origin);
}

void OpScans::collect() {
  const std::lock_guard lock(mutex_);
  if (judge_what_is_ready()) {
    blame(trail_.settle_dropped([&](TensorId id) {
      const std::optional<Tensors::Tensor> tensor = tensors_.holding(id.address);
      return id.birth == 0 || (tensor && tensor->born == id.birth);
    }));
  }
  for (const NanTrail::OriginRef& origin : trail_.suspects()) names_.foresee(*origin);
}

size_t OpScans::finish() {
  wait_.until([&] {
    const std::lock_guard lock(mutex_);
    return judge_what_is_ready();
  });
  const std::lock_guard lock(mutex_);
  // An op that was never judged may have absorbed it.
  if (pending_.empty()) blame(trail_.settle_at_exit());
  return pending_.size();
}

}  // namespace cudawatch
