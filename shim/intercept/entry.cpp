#include "shim/intercept/entry.h"

#include "core/rules/api_error.h"
#include "shim/intercept/pool_hooks.h"
#include "shim/intercept/sources.h"
#include "shim/platform/errors.h"
#include "shim/process/lifetime.h"

namespace cudawatch {
namespace {

// A process that only looks for a GPU and finds none has not used CUDA.
bool starts_watching(std::string_view api, CUresult result) {
  return result == CUDA_SUCCESS || (result == CUDA_ERROR_NOT_INITIALIZED && api.starts_with("cu") &&
                                    !api.starts_with("cuda") && !rules::is_expected_probe(api, result));
}

void handle_afterwards(Thread& thread, const Row& row, const void* parameters, CUresult result) {
  if (is_forked_after_cuda()) {
    // The runtime call, if there is one, fails too and has the better name.
    if (!thread.is_in_runtime_call()) report_call_after_fork(thread, plain_name(row.name), result);
    return;
  }
  Watch* watch = current_watch();
  if (watch == nullptr && starts_watching(row.name, result)) watch = start_watch();
  if (watch == nullptr) return;
  Call call(watch->tracker, thread, row.name, result);
  if (row.handle != nullptr) row.handle(*watch, call, parameters, {});
  watch->conclude(call);
}

// cuInit, or whichever call shows first that it was made unseen.
void note_success(Watch& watch, const Thread& thread, const Row& row) {
  watch.model.journal.set(saw_wrappers);
  if (note_cuda_started(plain_name(thread.is_in_runtime_call() ? thread.runtime.name : row.name))) {
    start_sources(watch, true);
  }
}

}  // namespace

CUresult intercept(const Row& row, const void* parameters, Forwarder forwarder) {
  Thread* thread = Thread::available();
  if (thread == nullptr) return forwarder();
  thread->begin_driver_call();
  Watch* watch = current_watch();
  if (watch == nullptr) {
    CUresult result = CUDA_SUCCESS;
    as_our_own([&] {
      result = forwarder.on(*thread);
      handle_afterwards(*thread, row, parameters, result);
      if (result == CUDA_SUCCESS && current_watch() != nullptr) note_success(*current_watch(), *thread, row);
    });
    return result;
  }
  std::optional<Call> call;
  const void* frame = __builtin_frame_address(0);
  as_our_own([&] {
    row.handle(*watch, call.emplace(watch->tracker, *thread, row.name, std::nullopt, frame), parameters, forwarder);
    watch->conclude(*call);
    if (!thread->has_succeeded && call->succeeded()) {
      thread->has_succeeded = true;
      note_success(*watch, *thread, row);
    }
  });
  hook_cupy_if_wanted(*thread);
  return call && call->has_result() ? call->result() : forwarder();
}

void observe(Thread& thread, const Row& row, const void* parameters, CUresult result) noexcept {
  as_our_own([&] { handle_afterwards(thread, row, parameters, result); });
}

bool enter_runtime(Thread& thread, const RuntimeCall& call) noexcept {
  if (thread.is_in_runtime_call()) return false;
  thread.runtime = call;
  thread.driver_sentence.clear();
  return true;
}

void leave_runtime(Thread& thread, int result, const event::RuntimeFailure& failure) noexcept {
  const RuntimeCall ended = std::exchange(thread.runtime, {});
  if (result == 0 || result == not_ready || ended.explained || ended.name == nullptr) return;
  const event::RuntimeFailure told{ended.launched ? std::nullopt : failure.launch, ended.symbol, failure.freed,
                                   failure.copy};
  const auto handle = [](Watch& watch, Call& call, const void* event, Forwarder) {
    watch.handle(call, *static_cast<const event::RuntimeFailure*>(event));
  };
  observe(thread, {ended.name, handle}, &told, static_cast<CUresult>(result));
}

void note_error_read(Thread& thread) noexcept {
  Watch* watch = current_watch();
  if (watch == nullptr) return;
  as_our_own([&] {
    Call call(watch->tracker, thread, "cudaGetLastError", CUDA_SUCCESS);
    watch->handle(call, event::ReadError());
  });
}

}  // namespace cudawatch
