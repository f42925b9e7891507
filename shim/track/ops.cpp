#include "shim/track/ops.h"

#include <bit>
#include <cmath>

#include "core/topics.h"
#include "shim/stacks/python_stack.h"

namespace cudawatch {

struct Ops::Frame {
  hosts::Object record = nullptr;
  const char* name = nullptr;
  const void* python = nullptr;
  size_t first_tensor = 0;
  uint64_t sequence = 0, thread = 0;
  bool is_plain = true;
  bool given_infinity = false, given_nan = false;
};

struct Ops::Nest {
  struct Given {
    hosts::Object tensor;
    uint32_t argument;
    bool is_listed;
  };

  // The engine's record, which holds the node's own and then sums or converts its results.
  struct Node {
    torch::Record record;
    uint64_t sequence = UINT64_MAX, thread = 0;  // of its forward op
  };

  const OpTraits& traits_of(const char* name) { return traits.try_emplace(name, name).first->second; }

  std::vector<Frame> frames;  // outermost first
  std::vector<Given> tensors;
  hosts::Object working = nullptr;  // the record of `op`, if that is in progress
  Op op;
  std::vector<Node> nodes;
  uint32_t optimisers = 0;
  std::unordered_map<const char*, OpTraits> traits;
};

namespace {

constexpr uint64_t most_records_tried = 16;
constexpr size_t most_forwards = 65536;
constexpr std::string_view node_prefix = "autograd::engine::evaluate_function: ";

bool is_optimiser_step(const char* name) { return std::string_view(name).starts_with("Optimizer.step#"); }

void note_number(double number, bool& is_infinite, bool& is_nan) {
  is_infinite = is_infinite || std::isinf(number);
  is_nan = is_nan || std::isnan(number);
}

// PyTorch passes most of Python's numbers as tensors on the host.
std::optional<double> number_in(const torch::Tensor& tensor) {
  if (!tensor.bytes || tensor.bytes->end() - tensor.bytes->begin != format_of(tensor.element).bytes)
    return std::nullopt;
  uint64_t bits = 0;
  std::memcpy(&bits, reinterpret_cast<const void*>(tensor.bytes->begin), tensor.bytes->run_bytes);
  return value_of(bits, tensor.element);
}

}  // namespace

void Ops::subscribe(const void* function, torch::Abi::Begin on_begin, torch::Abi::End on_end) {
  if (has_subscribed_.load(std::memory_order_relaxed) || has_subscribed_.exchange(true)) return;
  if (!abi_.find_in_module_of(function)) {
    return model_.findings.note_coverage(topics::torch_ops, "the deep checks cannot follow this PyTorch's ops",
                                         "they need PyTorch 2.4 or later");
  }
  can_read_tensors_ = true;
  abi_.subscribe(on_begin, on_end);
}

void Ops::begin(Thread& thread, torch::Record record) {
  if (!is_on_.load(std::memory_order_acquire)) {
    if (++records_tried_ == most_records_tried) {
      model_.findings.note_coverage(topics::torch_ops, "the deep checks cannot follow this PyTorch's ops",
                                    "it is newer than this cudawatch");
    }
    if (records_tried_ >= most_records_tried || !abi_.proves_layout(record)) return;
    is_on_ = true;
  }
  Nest& nest = thread.get<Nest>();
  const char* name = abi_.name_of(record);
  if (record.scope() == torch::Scope::op && std::string_view(name).starts_with(node_prefix)) {
    is_training_ = true;
    nest.nodes.push_back({record});
  }
  if (record.scope() == torch::Scope::backward && !nest.nodes.empty())
    nest.nodes.back() = {nest.nodes.back().record, record.sequence(), record.forward_thread()};
  if (record.scope() == torch::Scope::user) nest.optimisers += is_optimiser_step(name) ? 1 : 0;
  if (record.scope() != torch::Scope::op || nest.working != nullptr || !std::string_view(name).starts_with("aten::"))
    return;

  Frame& frame = nest.frames.emplace_back(
      Frame{record.object(), name, hosts::python_frame(), nest.tensors.size(), abi_.next_sequence(), record.thread()});
  uint32_t argument = 0;
  for (const torch::Value& value : abi_.inputs_of(record)) {
    ++argument;
    if (value.tag == torch::Value::Tag::real)
      note_number(std::bit_cast<double>(value.payload), frame.given_infinity, frame.given_nan);
    abi_.for_each_tensor(value, [&](hosts::Object tensor) {
      frame.is_plain = frame.is_plain && abi_.is_plain(tensor);
      nest.tensors.push_back({tensor, argument, value.tag != torch::Value::Tag::tensor});
    });
  }
}

Op* Ops::end(Thread& thread, torch::Record record) {
  Nest* nest = thread.find<Nest>();
  if (nest == nullptr || !is_on_.load(std::memory_order_acquire)) return nullptr;
  if (!nest->nodes.empty() && nest->nodes.back().record.object() == record.object()) nest->nodes.pop_back();
  if (record.scope() == torch::Scope::user && nest->optimisers > 0 && is_optimiser_step(abi_.name_of(record)) &&
      --nest->optimisers == 0) {
    ++steps_;
  }
  if (nest->frames.empty() || nest->frames.back().record != record.object()) return nullptr;
  const Frame frame = nest->frames.back();
  nest->frames.pop_back();
  nest->tensors.resize(frame.first_tensor);
  if (nest->working != record.object()) return nullptr;
  nest->working = nullptr;
  read_results(record, nest->op);
  remember_forward(frame, nest->op);
  return &nest->op;
}

void Ops::note_tensor(Thread& thread, hosts::Object tensor) {
  const std::optional<torch::Tensor> made =
      can_read_tensors_ && abi_.is_plain(tensor) ? abi_.read(tensor) : std::nullopt;
  if (!made || !made->device || !made->bytes) return;
  // What an op makes for itself, it fills.
  Nest& nest = thread.get<Nest>();
  const bool is_unset = nest.frames.empty() || nest.traits_of(nest.frames.front().name).leaves_unset;
  model_.memory.tensors.describe(made->bytes->begin, made->bytes->end() - made->bytes->begin, made->element, is_unset);
}

void Ops::read_arguments(const Nest& nest, const Frame& frame, Op& op) const {
  const OpTraits& traits = *op.traits;
  if (traits.reads_only_shapes || traits.leaves_unset) return;
  const size_t last = &frame == &nest.frames.back() ? nest.tensors.size() : (&frame)[1].first_tensor;
  for (const Nest::Given& given : std::span(nest.tensors).subspan(frame.first_tensor, last - frame.first_tensor)) {
    const std::optional<torch::Tensor> tensor = abi_.read(given.tensor);
    if (!tensor) continue;
    const bool is_written = (traits.writes_first && given.argument == 1) || (traits.writes_lists && given.is_listed);
    const bool is_read = !(traits.overwrites_first && given.argument == 1);
    if (tensor->device && tensor->bytes) {
      const Operand operand{*tensor->bytes, tensor->element, *tensor->device, given.argument, given.tensor};
      op.has_other_devices = op.has_other_devices || operand.device != op.context->device;
      if (is_read) op.inputs.push_back(operand);
      if (is_written) op.outputs.push_back(operand);
    } else if (is_read && tensor->element != Element::other) {
      const std::optional<double> number = tensor->device ? std::nullopt : number_in(*tensor);
      note_number(number.value_or(0), op.given_infinity, op.given_nan);
      op.has_unread_input = op.has_unread_input || !number;
    }
  }
}

void Ops::read_results(torch::Record record, Op& op) const {
  std::span<const torch::Value> results = abi_.outputs_of(record);
  if (op.traits->leaves_unset) return;
  if (op.traits->pads_later_results && !results.empty()) results = results.first(1);
  const size_t in_place = op.outputs.size();
  for (const torch::Value& value : results) {
    abi_.for_each_tensor(value, [&](hosts::Object result) {
      const std::optional<torch::Tensor> tensor = abi_.is_plain(result) ? abi_.read(result) : std::nullopt;
      if (tensor && !tensor->device && tensor->element != Element::other) op.writes_to_host = true;
      if (!tensor || !tensor->device || !tensor->bytes ||
          std::ranges::count(std::span(op.outputs).first(in_place), result, &Operand::tensor) > 0) {
        return;
      }
      op.has_other_devices = op.has_other_devices || tensor->device != op.context->device;
      op.outputs.push_back({*tensor->bytes, tensor->element, *tensor->device, 0, result});
      const auto out = std::ranges::find(op.inputs.rbegin(), op.inputs.rend(), result, &Operand::tensor);
      if (out != op.inputs.rend()) op.first_out_argument = std::min(op.first_out_argument, out->argument);
    });
  }
  // The `out=` arguments come last.
  std::erase_if(op.inputs, [&](const Operand& input) { return input.argument >= op.first_out_argument; });
}

void Ops::remember_forward(const Frame& frame, const Op& op) {
  const uint64_t next = abi_.next_sequence();
  if (frame.sequence == next) return;
  const auto forwards = forwards_.lock();
  forwards->resize(most_forwards);
  for (uint64_t sequence = frame.sequence; sequence < next; ++sequence)
    (*forwards)[sequence % most_forwards] = {sequence, frame.thread, op.launch.stack, op.place.layer};
}

OpPlace Ops::place_of(Thread& thread) {
  const Nest& nest = thread.get<Nest>();
  OpPlace place{.layer = hosts::innermost_layer(), .step = is_training_ ? steps_ + 1 : 0};
  // A step may be given a closure that runs the model.
  if (nest.optimisers > 0 && place.layer == 0) place.phase = Phase::optimiser;
  if (nest.nodes.empty()) return place;

  const Nest::Node& node = nest.nodes.back();
  const std::string_view name = abi_.name_of(node.record) + node_prefix.size();
  place.phase = Phase::backward;
  {
    const auto names = node_names_.lock();
    const auto known = names->find(name);
    place.node = known != names->end() ? *known : *names->emplace(name).first;
  }
  const auto forwards = forwards_.lock();
  const Forward forward = forwards->empty() ? Forward() : (*forwards)[node.sequence % most_forwards];
  if (forward.sequence == node.sequence && forward.thread == node.thread) {
    place.forward_stack = forward.stack;
    if (place.layer == 0) place.layer = forward.layer;
  }
  return place;
}

Op* Ops::op_of(Call& call, CUstream stream, const Launch* launch) {
  Nest* nest = call.thread.find<Nest>();
  if (nest == nullptr || nest->frames.empty() || !is_on_.load(std::memory_order_relaxed)) return nullptr;
  Op& op = nest->op;
  if (nest->working != nullptr) {
    ++op.works;
    op.has_other_streams = op.has_other_streams || stream != op.stream;
    return &op;
  }
  // An op that has gone on to run Python has a subclass's tensors, which cannot be read without running more of it.
  const void* python = hosts::python_frame();
  const auto frame =
      std::ranges::find_if(nest->frames, [&](const Frame& each) { return each.is_plain && each.python == python; });
  const ContextRef& context = call.place(stream).context;
  if (frame == nest->frames.end() || !context) return nullptr;

  // The lists keep their room.
  op.inputs.clear();
  op.outputs.clear();
  op = {
      .name = frame->name,
      .traits = &nest->traits_of(frame->name),
      .launch = {.kernel = launch != nullptr ? launch->kernel : nullptr, .stack = call.stack(), .scope = call.scope()},
      .place = place_of(call.thread),
      .context = context,
      .stream = stream,
      .works = 1,
      .inputs = std::move(op.inputs),
      .outputs = std::move(op.outputs),
      .given_infinity = frame->given_infinity,
      .given_nan = frame->given_nan};
  nest->working = frame->record;
  read_arguments(*nest, *frame, op);
  return &op;
}

void Ops::before(Call& call, event::Launch& launch) {
  if (launch.work != nullptr) launch.op = op_of(call, launch.stream, &launch.work->launch);
}

void Ops::before(Call& call, event::Copy& copy) { copy.op = op_of(call, copy.stream, nullptr); }

}  // namespace cudawatch
