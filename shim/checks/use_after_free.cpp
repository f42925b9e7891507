#include "shim/checks/use_after_free.h"

#include "core/rules/use_after_free.h"
#include "shim/checks/guard/guards.h"
#include "shim/platform/errors.h"
#include "shim/platform/modules.h"

namespace cudawatch {
namespace {

// Module globals, imported memory and the host's own heap all reuse addresses where the model cannot see.
bool is_in_use_again(uint64_t pointer) {
  unsigned type = 0;
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* value = &type;
  return (driver.cuPointerGetAttributes(1, &attribute, &value, pointer) == CUDA_SUCCESS && type != 0) ||
         is_readable(pointer);
}

// A kernel is given the base of a reserved range however little of it is mapped.
bool is_base_of_range_in_use(uint64_t pointer, const Memory& memory) {
  CUdeviceptr start = 0;
  size_t bytes = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, 2> values{&start, &bytes};
  driver.cuPointerGetAttributes(2, attributes.data(), values.data(), pointer);
  return start == pointer && memory.has_mapping_in(start, bytes);
}

}  // namespace

std::optional<Buffer> UseAfterFree::freed_buffer_at(uint64_t pointer) const {
  const std::optional<Buffer> buffer = model_.memory.freed_at(pointer);
  if (!buffer) return std::nullopt;
  // A guard keeps the range for itself, and may keep it mapped for a moment after the free.
  if (guards_ != nullptr && guards_->owns(pointer)) return buffer;
  // Another thread may be between its free in the model and the driver's, so the range is kept.
  return is_in_use_again(pointer) ? std::nullopt : buffer;
}

void UseAfterFree::before(Call&, const event::Launch& launch) {
  if (launch.runs) check(launch.work->launch, launch.stream, std::nullopt);
}

void UseAfterFree::before(Call& call, const event::LaunchGraph& launch) {
  if (!launch.follows_frees) return;
  std::vector<std::pair<const Graph::Node*, const Graph::TensorUse*>> freed_tensors;
  for (const Graph::Node& node : launch.work->graph->nodes) {
    if (!node.enabled) continue;
    check(node.launch, launch.stream, call.stack());
    for (const Graph::TensorUse& use : node.tensors) {
      // Where the pool has given its memory back to the driver, that is the finding.
      if (use.tensor->is_freed && model_.memory.live_at(use.tensor->buffer.address))
        freed_tensors.emplace_back(&node, &use);
    }
  }
  if (freed_tensors.empty()) return;
  const auto [node, use] = freed_tensors.front();
  model_.findings.report(rules::replay_after_free(*node, *use, freed_tensors.size() - 1, call.stack()));
}

void UseAfterFree::check(const Launch& launch, CUstream stream, std::optional<StackId> graph_stack) {
  if (model_.memory.frees() == 0) return;
  std::optional<bool> is_own_kernel;
  for_each_word(launch, [&](size_t index, bool whole_argument, uint64_t word) {
    if (!model_.memory.may_be_freed(word)) return;
    if (!whole_argument) {
      // The rule ignores what is in a library's structs, and they are large, so spare them the search.
      if (!is_own_kernel) is_own_kernel = model_.stacks.origin(launch.stack).owner == Library::program;
      if (!*is_own_kernel) return;
    }
    check(launch, stream, graph_stack, {index, whole_argument, word});
  });
}

[[gnu::noinline]] void UseAfterFree::check(const Launch& launch, CUstream stream, std::optional<StackId> graph_stack,
                                           rules::FreedPointer stale) {
  const std::optional<Buffer> buffer = freed_buffer_at(stale.pointer);
  if (!buffer || (buffer->kind == Kind::virtual_memory && is_base_of_range_in_use(stale.pointer, model_.memory)))
    return;
  stale.buffer = *buffer;
  stale.other_stream = buffer->release.stream != 0 && buffer->release.stream != number_of(stream);
  std::optional<Finding> finding = rules::launch_after_free(launch, stale, graph_stack, model_.memory, model_.stacks);
  if (!finding) return;
  finding->context = launch.kernel->context->id;
  note_use(*buffer, model_.findings.report(std::move(*finding)));
}

// Whoever did not know of the reset goes on to give back its buffers, modules, streams and events.
void UseAfterFree::after(Call& call, const event::Free& free) const {
  if (call.succeeded() || use_after_reset_ == nullptr) return;
  const std::optional<Buffer> buffer = model_.memory.freed_at(free.pointer);
  if (buffer && buffer->went_with_its_context()) call.fold_into(use_after_reset_);
}

void UseAfterFree::after(Call& call, const event::Failure& failure) const {
  if (!failure.is_final || call.is_explained() || use_after_reset_ == nullptr) return;
  const bool is_stale = call.result() == CUDA_ERROR_INVALID_HANDLE || lacks_context(call.result());
  if (is_stale && (contains(call.api(), "Destroy") || contains(call.api(), "Unload"))) call.fold_into(use_after_reset_);
}

}  // namespace cudawatch
