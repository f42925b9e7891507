#include "shim/checks/nan/op_nan_check.h"

#include "shim/checks/nan/nan_targets.h"

namespace cudawatch {

// The scan that a thread is in the middle of.
struct OpNanCheck::Begun {
  std::shared_ptr<OpScans> scans;  // null if there is none
  OpScan scan;
  CUdevice device = 0;
  CUstream stream = nullptr;
  bool is_captured = false;
  std::vector<summary::Range> ranges;
};

namespace {

constexpr SkipReason op_unchecked{topics::nan_ops, "op", "ops",
                                  "went unchecked by --check-nan: a result was on another GPU or of over 32 GiB, the "
                                  "device was too far behind, or graphs held too many tensors"};

}  // namespace

OpNanCheck::Begun* OpNanCheck::begin(Call& call, LiveContext& context, CUstream stream, bool is_captured) {
  // The legacy stream cannot be captured, so the program's own call is about to fail.
  if (breaker_.has_tripped() || context.faulted || (is_captured && stream == CU_STREAM_LEGACY) ||
      call.known_context() != &context) {
    return nullptr;
  }
  std::shared_ptr<OpScans> scans = scans_.at(context, probing_.model.memory.tensors, names);
  if (!scans->is_loaded) {
    const RelaxedCapture relaxed;
    if (!breaker_.passes(scans->kernel.load(), "loading its kernel")) return nullptr;
    graphs_.leave_out(scans->kernel.function());
    scans->is_loaded = true;
  }
  Begun& begun = call.thread.get<Begun>();
  begun.scans = std::move(scans);
  begun.scan = {};
  begun.device = context.device;
  begun.stream = stream;
  begun.is_captured = is_captured;
  begun.ranges.clear();
  return &begun;
}

// False if it has values that cannot be scanned. A tensor's sizes may outlast its storage, as a sharded weight's do.
bool OpNanCheck::add(Begun& begun, const Operand& operand, std::vector<ScannedTensor>& to) const {
  const Footprint& bytes = operand.bytes;
  if (operand.element == Element::other || bytes.run_bytes == 0) return true;
  const Memory& memory = probing_.model.memory;
  const std::optional<Tensors::Tensor> tensor = memory.tensors.holding(bytes.begin);
  const uint64_t end = tensor ? tensor->address + tensor->bytes : memory.live_at(bytes.begin).value_or(Buffer()).end();
  const std::optional<summary::Range> range = summary_range(bytes, operand.element);
  if (operand.device != begun.device || bytes.end() > end || !range) return false;
  begun.ranges.push_back(*range);
  // A graph's tensors outlive what the pool says of them.
  const TensorId id = tensor ? TensorId{tensor->address, begun.is_captured ? 0 : tensor->born} : TensorId{bytes.begin};
  to.push_back({id, operand.argument, operand.element, bytes.runs() * bytes.run_bytes / range->element_bytes,
                tensor && tensor->is_unset});
  return true;
}

bool OpNanCheck::read(Begun& begun, std::vector<uint32_t>& slots) {
  const std::optional<CUresult> result = begun.scans->read(begun.stream, begun.ranges, begun.is_captured, slots);
  if (!result) probing_.skipped.count(op_unchecked);
  if (!result || !breaker_.passes(*result, "launching its kernel")) begun.scans = nullptr;
  return begun.scans != nullptr;
}

void OpNanCheck::end(Begun& begun) {
  OpScan& scan = begun.scan;
  if (!read(begun, scan.after)) return;
  const std::shared_ptr<OpScans> scans = std::move(begun.scans);
  if (scan.before.empty() && scan.after.empty()) return;
  const std::vector<std::string>& patterns = probing_.options.nan_kernels;
  if (!patterns.empty()) {
    const ScannedOp& op = scan.op;
    scan.op.may_be_blamed =
        is_chosen(op.name.empty() ? signature_of(std::string(op.launch.kernel->symbol)).name : op.name, patterns);
  }
  scans->add(std::move(scan), begun.is_captured);
}

void OpNanCheck::begin_op(Call& call, const Op& op, bool is_captured) {
  Begun* begun = begin(call, *op.context, op.stream, is_captured);
  if (begun == nullptr) return;
  ScannedOp& scanned = begun->scan.op = {.name = op.name,
                                         .launch = op.launch,
                                         .place = op.place,
                                         .given_infinity = op.given_infinity,
                                         .given_nan = op.given_nan,
                                         .has_unscanned_input = op.has_unread_input,
                                         .returns_number = op.traits->returns_number,
                                         .checks_gradients = op.traits->checks_gradients};
  for (const Operand& input : op.inputs) {
    scanned.has_unscanned_input |= !add(*begun, input, scanned.inputs);
    // Such an op is given torch.empty() only for its shape.
    if (op.traits->may_ignore_first && input.argument == 1 && !scanned.inputs.empty() && scanned.inputs[0].is_unset) {
      scanned.inputs.clear();
      begun->ranges.clear();
    }
  }
  read(*begun, begun->scan.before);
}

void OpNanCheck::after(Call& call, const event::EndOp& ended) {
  const Op& op = ended.op;
  Tensors& tensors = probing_.model.memory.tensors;
  Begun* begun = call.thread.find<Begun>();
  if (begun == nullptr || !begun->scans) {
    for (const Operand& output : op.outputs) tensors.note_write(output.bytes.begin);
    return;
  }
  ScannedOp& scanned = begun->scan.op;
  for (ScannedTensor& input : scanned.inputs) {
    if (input.argument >= op.first_out_argument) input.argument = 0;
  }
  scanned.copies_to_host = op.writes_to_host;
  begun->ranges.clear();
  // A library's own streams have been joined to the current one by now.
  const std::optional<CUstream> stream = op.has_other_streams ? torch::Abi::current_stream(begun->device) : op.stream;
  if (stream && !op.traits->checks_gradients) {
    begun->stream = *stream;
    for (const Operand& output : op.outputs) {
      if (!add(*begun, output, scanned.outputs)) probing_.skipped.count(op_unchecked);
    }
  }
  for (const ScannedTensor& output : scanned.outputs) {
    if (output.is_unset) tensors.note_write(output.id.address);
  }
  end(*begun);
}

void OpNanCheck::begin_kernel(Call& call, event::Launch& launch) {
  Tensors& tensors = probing_.model.memory.tensors;
  const Launch& made = launch.work->launch;
  std::vector<Operand> operands;
  for_each_word(made, [&](size_t index, bool, uint64_t word) {
    const std::optional<Tensors::Tensor> tensor = word > UINT32_MAX ? tensors.holding(word) : std::nullopt;
    if (!tensor || !tensor->element) return;
    launch.has_typed_tensors = true;
    const uint64_t end = tensor->address + tensor->bytes - tensor->spare_bytes;
    const auto is_same = [&](const Operand& other) { return other.bytes.end() == end && other.bytes.begin <= word; };
    if (word < end && std::ranges::none_of(operands, is_same)) {
      operands.push_back(
          {{word, end - word}, *tensor->element, launch.place->context->device, static_cast<uint32_t>(index + 1)});
    }
  });
  // What NCCL writes was made on another rank.
  const bool is_scanned = !operands.empty() && !is_nccl_kernel(made.kernel->symbol);
  if (Begun* begun = is_scanned ? begin(call, *launch.place->context, launch.stream, !launch.runs) : nullptr) {
    ScannedOp& scanned = begun->scan.op = {.launch = made, .place = ops_.place_of(call.thread)};
    scanned.launch.arguments = {};
    for (const Operand& operand : operands) add(*begun, operand, scanned.inputs);
    read(*begun, begun->scan.before);
  }
  for (const Operand& operand : operands) tensors.note_write(operand.bytes.begin);
}

void OpNanCheck::before(Call& call, event::Launch& launch) {
  if (launch.work == nullptr) return;
  if (launch.op == nullptr) return begin_kernel(call, launch);
  launch.has_typed_tensors = true;
  if (launch.op->works == 1) begin_op(call, *launch.op, !launch.runs);
}

void OpNanCheck::before(Call& call, const event::Copy& copy) {
  if (copy.op == nullptr) return probing_.model.memory.tensors.note_write(copy.destination.pointer);
  if (copy.op->works == 1) begin_op(call, *copy.op, Captures::contains(copy.stream));
}

void OpNanCheck::after(Call& call, const event::Return&) {
  Begun* begun = call.thread.find<Begun>();
  if (begun != nullptr && begun->scans && begun->scan.op.name.empty()) end(*begun);
}

OpScans::Replay OpNanCheck::before(Call&, const event::LaunchGraph& launch) {
  if (!launch.runs || launch.work->graph->own_kernels.empty()) return {};
  const auto scans = scans_.find(launch.place->context->serial);
  OpScans::Replay replay = scans ? scans->prepare(*launch.work->graph) : OpScans::Replay();
  if (replay.empty()) probing_.skipped.count(op_unchecked);
  return replay;
}

void OpNanCheck::after(Call& call, const event::LaunchGraph& launch, const OpScans::Replay& replay) {
  const auto scans = !replay.empty() && call.succeeded() ? scans_.find(launch.place->context->serial) : nullptr;
  if (scans) scans->add(replay, load_relaxed(launch.work->graph->replays) + 1, launch.work->launch);
}

void OpNanCheck::after(Call&, const event::Synchronize& wait) {
  if (const auto scans = wait.waited_in ? scans_.find(*wait.waited_in) : nullptr) scans->collect();
}

void OpNanCheck::on(const event::Exiting& exiting) {
  const auto scans = scans_.find(exiting.context.serial);
  for (size_t left = scans ? scans->finish() : 0; left > 0 && !exiting.context.faulted; --left)
    probing_.skipped.count(op_unchecked);
}

void OpNanCheck::on(const event::ContextClosing& closing) {
  const auto scans = scans_.find(closing.context.serial);
  if (!scans) return;
  if (!closing.already_gone) {
    scans->finish();
    scans->kernel.unload();
  }
  scans_.remove(closing.context.serial);
}

}  // namespace cudawatch
