#include "shim/checks/out_of_memory.h"

#include "core/rules/device_use.h"
#include "core/rules/fragmentation.h"
#include "core/rules/handled_failures.h"
#include "core/rules/out_of_memory.h"
#include "shim/checks/guard/guards.h"

namespace cudawatch {
namespace {

void mention_padding(Finding& finding, const rules::DeviceUse& use, uint64_t request, uint64_t ours) {
  if (use.limited || ours == 0 || request == 0 || use.free_bytes + ours < request) return;
  finding.message += "; --guard's padding may be the cause";
  finding.notes.push_back(
      text("this failure may be cudawatch's own: --guard takes {} beyond the program's buffers", size_text(ours)));
  finding.details["guard_bytes"] = ours;
  finding.hint = "rerun without --guard to see whether it remains";
}

}  // namespace

void OutOfMemory::after(Call& call, const event::Allocate& allocate) {
  if (allocate.counted_in == nullptr && allocate.is_tracked)
    report(call, allocate.kind, allocate.bytes, allocate.device);
}

void OutOfMemory::after(Call& call, const event::Failure& failure) {
  if (!failure.is_final || call.is_explained()) return;
  report(call, contains(call.api(), "Host") ? Kind::pinned : Kind::plain, 0, std::nullopt);
}

// The pool has given up, whether or not it asked the driver first.
void OutOfMemory::after(Call& call, const event::RefuseTensor& refusal) {
  const OfThread last = std::exchange(call.thread.get<OfThread>(), {});
  const StackTable& stacks = model_.stacks;
  const std::optional<rules::DeviceUse> use = gauge_.breakdown(call, refusal.device);
  const LiveContext* current = call.known_context();
  const auto in_context = [&](Finding finding) {
    if (current != nullptr && current->device == refusal.device) finding.context = current->model.id;
    finding.scope_id = call.scope();
    return finding;
  };
  if (last.finding != nullptr && stacks.origin(last.call.stack).call_path == stacks.origin(call.stack()).call_path) {
    // The driver was asked for a block, or for one page of it.
    if (use && !is_on_host(last.kind))
      model_.findings.revise(last.finding, in_context(word(last.call, last.kind, refusal.bytes, *use)));
    return;
  }
  const Finding finding = in_context(rules::refused_by_pool(refusal.pool, refusal.bytes, call.stack(),
                                                            use ? use->breakdown.pool : std::nullopt, stacks));
  const FindingLog::Handle handle = model_.findings.report_unannounced(finding);
  if (model_.findings.count_of(handle) > 1) model_.findings.revise(handle, finding);
  remember(call, handle, 0);
  retries_.allocation_failed(call, handle, Kind::tensor, refusal.device, 0);
}

Finding OutOfMemory::word(const FailedCall& failure, Kind kind, uint64_t bytes, const rules::DeviceUse& use) const {
  Finding finding = rules::out_of_memory(failure, kind, bytes, use, model_.stacks);
  if (guards_ != nullptr && !is_on_host(kind)) mention_padding(finding, use, bytes, guards_->own_bytes(use.device));
  return finding;
}

void OutOfMemory::remember(Call& call, FindingLog::Handle handle, uint64_t bytes) {
  const StackId stack = call.stack();
  const auto last = last_failure_.lock();
  if (bytes != 0) last->allocation = {bytes, stack};
  last->finding = handle;
}

// Makes the request's finding. Null if the device will not say how full it is.
FindingLog::Handle OutOfMemory::examine(Call& call, Kind kind, uint64_t bytes, CUdevice device, Context* context) {
  const FailedCall failure = call.failure();
  const bool on_device = !is_on_host(kind);
  const std::optional<rules::DeviceUse> use = on_device ? gauge_.breakdown(call, device) : rules::DeviceUse{};
  if (!use) return nullptr;
  if (context != nullptr && on_device && bytes <= use->total_bytes && rules::waste_explains(*use, bytes)) {
    fragmentation_.report(*context, rules::When::failure, use->breakdown.usage, failure.stack);
  }
  Finding finding = word(failure, kind, bytes, *use);
  if (context != nullptr) finding.context = context->id;
  finding.time_ns = model_.journal.touch();
  finding.scope_id = call.scope();
  // A framework tries again, or says so itself.
  const bool is_raised = rules::ends_unless_caught(model_.stacks.origin(failure.stack).framework);
  const FindingLog::Handle handle = is_raised ? model_.findings.report_unannounced(finding) : call.explain(finding);
  // The latest failure is the one that the program did not get over.
  if (model_.findings.count_of(handle) > 1) model_.findings.revise(handle, finding);
  return handle;
}

void OutOfMemory::report(Call& call, Kind kind, uint64_t bytes, std::optional<CUdevice> named) {
  if (call.result() != CUDA_ERROR_OUT_OF_MEMORY && call.result() != CUDA_ERROR_INVALID_VALUE) return;
  if (std::optional<Finding> overflow = rules::size_overflow(call.failure(), bytes)) {
    const FindingLog::Handle handle = call.explain(std::move(*overflow));
    model_.findings.note_received(handle, 1);
    return remember(call, handle, 0);
  }
  if (call.result() != CUDA_ERROR_OUT_OF_MEMORY) return;

  const LiveContext* current = call.known_context();
  const CUdevice device = named.value_or(current != nullptr ? current->device : 0);
  Context* context = current != nullptr && current->device == device ? &current->model : nullptr;
  if (context != nullptr && !is_on_host(kind)) model_.memory.note_failure(*context);

  // A program that probes for the largest size fails often, and examining a device takes milliseconds.
  FindingLog::Handle handle = model_.findings.count_if_final(rules::out_of_memory_key(kind, call.stack()));
  if (handle == nullptr && (handle = examine(call, kind, bytes, device, context)) == nullptr) return;
  call.set_explained();
  remember(call, handle, bytes);
  call.thread.get<OfThread>() = {handle, call.failure(), kind};
  retries_.allocation_failed(call, handle, kind, device, bytes);
}

}  // namespace cudawatch
