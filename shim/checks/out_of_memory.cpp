#include "shim/checks/out_of_memory.h"

#include "core/rules/device_use.h"
#include "core/rules/fragmentation.h"
#include "core/rules/out_of_memory.h"
#include "shim/checks/guard/guards.h"

namespace cudawatch {
namespace {

constexpr size_t most_open = 8;

void mention_padding(Finding& finding, const rules::DeviceUse& use, uint64_t request, uint64_t ours) {
  if (use.limited || ours == 0 || request == 0 || use.free_bytes + ours < request) return;
  finding.message += "; --guard's padding may be the cause";
  finding.notes.push_back(
      text("this failure may be cudawatch's own: --guard takes {} beyond the program's buffers", size_text(ours)));
  finding.details["guard_bytes"] = ours;
  finding.hint = "rerun without --guard to see whether it remains; if not, guard a smaller problem";
}

}  // namespace

void OutOfMemory::after(Call& call, const event::Allocate& allocate) {
  if (allocate.counted_in == nullptr) {
    if (allocate.is_tracked) report(call, allocate.kind, allocate.bytes, allocate.device);
  } else if (auto* failed = call.thread.find<FailedRequests>(); failed != nullptr && !failed->empty()) {
    note_success(*failed, allocate.made, allocate.counted_in->record->device);
  }
}

void OutOfMemory::after(Call& call, const event::Failure& failure) {
  if (!failure.is_final || call.is_explained()) return;
  report(call, contains(call.api(), "Host") ? Kind::pinned : Kind::plain, 0, std::nullopt);
}

void OutOfMemory::remember(Call& call, FindingLog::Handle handle, uint64_t bytes) {
  const StackId stack = call.stack();
  const auto last = last_failure_.lock();
  if (bytes != 0) last->allocation = {bytes, stack};
  last->finding = handle;
}

// Makes the request's finding. False if the device will not say how full it is.
bool OutOfMemory::examine(Call& call, FailedRequest& request, Context* context) {
  const FailedCall failure = call.failure();
  const bool on_device = request.kind != Kind::pinned;
  const std::optional<rules::DeviceUse> use = on_device ? gauge_.breakdown(call, request.device) : rules::DeviceUse{};
  if (!use) return false;
  if (context != nullptr && on_device && request.bytes <= use->total_bytes &&
      rules::waste_explains(*use, request.bytes)) {
    fragmentation_.report(*context, rules::When::failure, use->breakdown.usage, failure.stack);
  }
  Finding& finding = request.finding = rules::out_of_memory(failure, request.kind, request.bytes, *use, model_.stacks);
  if (guards_ != nullptr && on_device)
    mention_padding(finding, *use, request.bytes, guards_->own_bytes(request.device));
  if (context != nullptr) finding.context = context->id;
  finding.time_ns = model_.journal.touch();
  request.handle = call.explain(finding);
  // The latest failure is the one that the program did not get over.
  if (model_.findings.count_of(request.handle) > 1) model_.findings.revise(request.handle, finding);
  return true;
}

void OutOfMemory::report(Call& call, Kind kind, uint64_t bytes, std::optional<CUdevice> device) {
  if (call.result() != CUDA_ERROR_OUT_OF_MEMORY && call.result() != CUDA_ERROR_INVALID_VALUE) return;
  if (std::optional<Finding> overflow = rules::size_overflow(call.failure(), bytes)) {
    return remember(call, call.explain(std::move(*overflow)), 0);
  }
  if (call.result() != CUDA_ERROR_OUT_OF_MEMORY) return;

  const LiveContext* current = call.known_context();
  FailedRequest request{.finding = rules::out_of_memory_key(kind, call.stack()),
                        .kind = kind,
                        .device = device.value_or(current != nullptr ? current->device : 0),
                        .bytes = bytes};
  Context* context = current != nullptr && current->device == request.device ? &current->model : nullptr;
  if (context != nullptr && kind != Kind::pinned) model_.memory.note_failure(*context);

  // A program that probes for the largest size fails often, and examining a device takes milliseconds.
  request.handle = model_.findings.count_if_final(request.finding);
  if (request.handle == nullptr && !examine(call, request, context)) return;
  call.set_explained();
  remember(call, request.handle, bytes);
  auto& failed = call.thread.get<FailedRequests>();
  std::erase_if(failed, [&](const FailedRequest& each) { return each.handle == request.handle; });
  if (failed.size() == most_open) failed.erase(failed.begin());
  failed.push_back(std::move(request));
}

void OutOfMemory::note_success(FailedRequests& failed, const NewAllocation& made, CUdevice device) {
  const uint64_t path = model_.stacks.origin(made.stack).call_path;
  std::erase_if(failed, [&](FailedRequest& request) {
    Finding& finding = request.finding;
    // As after emptying a cache, from whichever line.
    const bool is_same_request = std::exchange(request.bytes, 0) == made.bytes && made.bytes != 0 &&
                                 request.kind == made.kind && request.device == device;
    if (is_same_request || model_.stacks.origin(finding.stack).call_path == path) {
      model_.findings.set_severity(request.handle, Severity::note);
      if (const auto last = last_failure_.lock(); last->finding == request.handle) *last = {};
      return true;
    }
    if (!finding.next_allocation) {
      finding.next_allocation = made.stack;
      model_.findings.revise(request.handle, finding);
    }
    return false;
  });
}

}  // namespace cudawatch
