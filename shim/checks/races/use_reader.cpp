#include "shim/checks/races/use_reader.h"

#include <algorithm>

#include "core/hash.h"
#include "core/kernel_name.h"
#include "core/model/arguments.h"
#include "shim/checks/probe/whereabouts.h"

namespace cudawatch {
namespace {

using Access = Use::Access;

// A larger struct has padding and unused fields, where an old pointer may linger.
constexpr size_t largest_trusted_struct = 64;

Footprint footprint_of(const event::Range& range) {
  const uint64_t begin = range.pointer + range.first;
  const bool has_gaps = range.row_bytes != 0 && range.row_bytes * range.rows * range.slices < range.bytes - range.first;
  if (!has_gaps) return {begin, range.bytes - range.first};
  return {begin, range.row_bytes, {{{range.rows, range.pitch}, {range.slices, range.slice_pitch}, {}}}};
}

bool is_block_of_a_pool(const Buffer& buffer) {
  return is_framework(buffer.owner) && (buffer.kind == Kind::plain || buffer.kind == Kind::virtual_memory);
}

// One buffer may hold several arrays, so each pointer reaches only as far as the next.
void end_each_at_the_next(std::vector<Use>& uses) {
  const auto order = [](const Use& use) {
    return std::tuple(use.bytes.begin, use.may_be_end, use.is_const, use.is_doubtful);
  };
  std::ranges::sort(uses, {}, order);
  const auto repeats = [](const Use& a, const Use& b) { return a.bytes.begin == b.bytes.begin; };
  uses.erase(std::unique(uses.begin(), uses.end(), repeats), uses.end());
  for (size_t i = 0; i + 1 < uses.size(); ++i) {
    Footprint& bytes = uses[i].bytes;
    bytes.run_bytes = std::min(bytes.run_bytes, uses[i + 1].bytes.begin - bytes.begin);
  }
}

}  // namespace

const std::vector<UseReader::Pointee>& UseReader::pointees_of(const Kernel& kernel) {
  const auto kernels = kernels_.lock();
  const auto [known, is_new] = kernels->try_emplace(&kernel, kernel.parameters.size());
  if (!is_new) return known->second;
  const std::vector<std::string> types = signature_of(std::string(kernel.symbol)).parameters;
  for (size_t i = 0; types.size() == kernel.parameters.size() && i < types.size(); ++i) {
    known->second[i] = {hash_bytes(types[i]), types[i].ends_with(" const*"),
                        types[i].ends_with('*') && pointee_bytes(types[i]) >= sizeof(uint32_t),
                        element_of_parameter(types[i] + '*') == Element::other};
  }
  return known->second;
}

Use UseReader::use_of(const Footprint& bytes, Access access) const {
  const Memory& memory = model_.memory;
  Use use{.access = access, .bytes = bytes};
  if (const std::optional<Tensors::Tensor> tensor = memory.tensors.holding(bytes.begin)) {
    use.buffer = memory.tensors.buffer_of(*tensor);
    use.buffer.bytes -= tensor->spare_bytes;
    use.tensor_birth = tensor->born;
  } else {
    use.buffer = memory.live_at(bytes.begin).value_or(Buffer());
  }
  return use;
}

UseReader::Uses UseReader::of(const Launch& launch) {
  Uses uses;
  // NCCL orders its own kernels, through memory.
  if (is_nccl_kernel(launch.kernel->symbol)) return uses;
  const std::vector<Pointee>& pointees = pointees_of(*launch.kernel);
  const bool is_librarys = is_nvidia_library(model_.stacks.origin(launch.stack).owner);
  // A kernel that is given a length has no use for the end of a buffer.
  const bool may_take_ends = std::ranges::none_of(pointees, &Pointee::may_be_length);
  size_t previous_index = 0;
  for_each_word(launch, [&](size_t index, bool is_whole, uint64_t word) {
    if (word <= UINT32_MAX) return;
    Use use = use_of({word}, Access::given);
    if (!use.buffer.contains(word) || is_nvidia_library(use.buffer.owner)) return;
    if (is_block_of_a_pool(use.buffer)) {
      uses.is_whole = uses.is_whole && !is_whole;
      return;
    }
    const Pointee& pointee = pointees[index];
    use.bytes.run_bytes = use.buffer.end() - word;
    use.is_doubtful = is_librarys || launch.kernel->parameters[index].bytes > largest_trusted_struct;
    use.is_const = pointee.is_const;
    use.has_wide_elements = pointee.is_wide;
    if (Use* previous = uses.list.empty() ? nullptr : &uses.list.back()) {
      // A struct of several arrays goes whole to kernels that use only some of them.
      if (index == previous_index) use.is_doubtful = previous->is_doubtful = true;
      if (pointee.type == pointees[previous_index].type && previous->bytes.begin < word) {
        use.may_be_end = word < previous->buffer.end();
        if (word == previous->buffer.end() && may_take_ends) use.is_doubtful = true;
      }
    }
    previous_index = index;
    uses.list.push_back(std::move(use));
  });
  end_each_at_the_next(uses.list);
  return uses;
}

// A replay cannot be compared kernel by kernel, so it is known only to have been given its pointers.
UseReader::Uses UseReader::of(const std::shared_ptr<const Graph>& graph, bool follows_frees) {
  const auto graphs = graphs_.lock();
  if (!graphs->contains(graph.get()))
    std::erase_if(*graphs, [](const auto& each) { return each.second.graph.expired(); });
  KnownGraph& known = (*graphs)[graph.get()];
  if (!known.graph.expired() && !follows_frees) return known.uses;
  known = {graph};
  for (const Graph::Node& node : graph->nodes) {
    for (Use& use : node.enabled ? of(node.launch).list : std::vector<Use>()) {
      use.is_doubtful = true;
      // What the pool has put there since is not what the graph was given.
      if (use.tensor_birth <= node.launch.tensor_clock) known.uses.list.push_back(std::move(use));
    }
  }
  end_each_at_the_next(known.uses.list);
  return known.uses;
}

// Pageable memory is Space::any. Managed memory counts as the host's, since a copy to it waits as one to the host does.
Space UseReader::space_of(const event::Range& range) const {
  if (range.bytes == 0) return Space::device;
  if (const std::optional<Buffer> buffer = model_.memory.live_at(range.pointer))
    return is_on_device(buffer->kind) && buffer->kind != Kind::managed ? Space::device : Space::host;
  return whereabouts_of(range.pointer).type == CU_MEMORYTYPE_DEVICE ? Space::device : Space::any;
}

bool UseReader::joins_devices(const event::Copy& copy) const {
  return copy.source.bytes != 0 && copy.destination.bytes != 0 && space_of(copy.source) == Space::device &&
         space_of(copy.destination) == Space::device &&
         whereabouts_of(copy.source.pointer).device != whereabouts_of(copy.destination.pointer).device;
}

bool UseReader::blocks(const event::Copy& copy) const {
  const Space to = space_of(copy.destination);
  if (to == Space::any) return true;
  const bool is_plain_memset = copy.source.bytes == 0 && copy.stream == CU_STREAM_LEGACY;
  if (copy.blocks == event::Blocks::no && !is_plain_memset) return false;
  return to != Space::device || space_of(copy.source) != Space::device;
}

// Pageable memory is read or written before the call returns.
UseReader::Uses UseReader::of(const event::Copy& copy) const {
  Uses uses;
  for (const auto& [range, access] : {std::pair(&copy.source, Access::reads), {&copy.destination, Access::writes}}) {
    if (range->bytes <= range->first) continue;
    Use use = use_of(footprint_of(*range), access);
    if (use.buffer.bytes != 0 ? !is_nvidia_library(use.buffer.owner) : space_of(*range) == Space::device)
      uses.list.push_back(std::move(use));
  }
  return uses;
}

UseReader::Uses UseReader::of(const Op& op) const {
  Uses uses;
  for (const auto& [operands, access] : {std::pair(&op.inputs, Access::reads), {&op.outputs, Access::writes}}) {
    for (const Operand& operand : *operands) {
      if (operand.bytes.run_bytes == 0) continue;
      Use& use = uses.list.emplace_back(use_of(operand.bytes, access));
      // A fused optimiser may leave the gradients as they are.
      use.is_doubtful =
          operand.argument == 1 ? op.traits->takes_indices : operand.argument > 1 && access == Access::writes;
    }
  }
  return uses;
}

}  // namespace cudawatch
