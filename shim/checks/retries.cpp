#include "shim/checks/retries.h"

#include "shim/stacks/stacks.h"

namespace cudawatch {
namespace {

constexpr size_t most_open = 16;

uint64_t request_for(Kind kind, CUdevice device, uint64_t bytes) {
  return bytes == 0 ? 0 : hash_of(kind, device, bytes);
}

}  // namespace

Retries::Open& Retries::open(std::vector<Open>& all, FindingLog::Handle finding, StackId stack) {
  auto found = std::ranges::find(all, finding, &Open::finding);
  if (found == all.end()) {
    if (all.size() == most_open) all.erase(all.begin());
    found = all.insert(all.end(), {finding, stack});
  }
  ++found->count;
  return *found;
}

// Past the cap on stacks unrelated lines share an id, so there the frames themselves are compared.
uint64_t Retries::path_of(Call& call) const {
  if (!model_.stacks.is_stand_in(call.stack())) return model_.stacks.origin(call.stack()).call_path;
  uint64_t path = 0;
  for (const hosts::MergedFrame& frame : Stacks::frames()) {
    const auto* host = std::get_if<HostFrame>(&frame);
    path = mix(path, host != nullptr ? hash_bytes(host->file, host->line) : std::get<uintptr_t>(frame));
  }
  return path;
}

bool Retries::is_same_path(StackId a, StackId b) const {
  return a != StackId::none && model_.stacks.origin(a).call_path == model_.stacks.origin(b).call_path;
}

void Retries::allocation_failed(Call& call, FindingLog::Handle finding, Kind kind, CUdevice device, uint64_t bytes) {
  model_.findings.note_received(finding, 1);
  Open& failed = open(call.thread.get<OfThread>().allocations, finding, call.stack());
  failed.request = request_for(kind, device, bytes);
  failed.path = path_of(call);
}

void Retries::after(Call& call, const event::Allocate& allocate) {
  if (allocate.counted_in != nullptr)
    allocated(call, allocate.kind, allocate.counted_in->record->device, allocate.made.bytes);
}

void Retries::allocated(Call& call, Kind kind, CUdevice device, uint64_t bytes) {
  auto* thread = call.thread.find<OfThread>();
  if (thread == nullptr || thread->allocations.empty()) return;
  const bool is_stand_in = model_.stacks.is_stand_in(call.stack());
  std::erase_if(thread->allocations, [&](Open& failed) {
    // The same request may come from any line, as after emptying a cache.
    const bool is_same_request = bytes != 0 && std::exchange(failed.request, 0) == request_for(kind, device, bytes);
    const bool is_retry =
        is_same_request || (is_stand_in == model_.stacks.is_stand_in(failed.stack) && failed.path == path_of(call));
    if (!is_retry && (is_stand_in || failed.credited == failed.count)) return false;
    if (failed.credited > 0) model_.findings.note_retry(failed.finding, failed.next, -failed.credited);
    failed.next = is_retry ? FindingLog::stack_of(failed.finding) : call.stack();
    failed.credited = failed.count;
    model_.findings.note_retry(failed.finding, failed.next, failed.count);
    if (const auto last = last_failure_.lock(); is_retry && last->finding == failed.finding) *last = {};
    return is_retry;
  });
}

void Retries::launch_failed(Call& call, FindingLog::Handle finding, const Launch* launch, bool was_returned) {
  any_ = true;
  Open& failed = open(call.thread.get<OfThread>().launches, finding, call.stack());
  failed.request = launch != nullptr && !launch->arguments.empty() ? hash_bytes(launch->arguments) : 0;
  failed.kernel = launch != nullptr ? launch->kernel : nullptr;
  failed.was_read = false;
  was_returned ? model_.findings.note_received(finding, 1) : void(++failed.unread);
}

void Retries::after(Call& call, const event::ReadError&) {
  for (Open& failed : call.thread.get<OfThread>().launches) {
    model_.findings.note_received(failed.finding, std::exchange(failed.unread, 0));
    failed.was_read = true;
  }
}

// An error that a call returned may have been ignored, so unless it was also read the arguments must be the same: the
// next item of a loop is no second try.
void Retries::launched(Call& call, const Launch& launch) {
  auto* thread = call.thread.find<OfThread>();
  if (thread == nullptr) return;
  std::erase_if(thread->launches, [&](const Open& failed) {
    const bool is_same_work = failed.request == hash_bytes(launch.arguments);
    const bool is_like = failed.kernel == launch.kernel || is_same_path(failed.stack, launch.stack);
    if (failed.unread == 0 && (is_same_work || (is_like && failed.was_read))) {
      model_.findings.note_retry(failed.finding, launch.stack, failed.count);
    }
    return is_same_work || is_like;
  });
}

}  // namespace cudawatch
