#pragma once
#include <string_view>

#include "core/model/finding_log.h"
#include "core/rules/failed_call.h"
#include "shim/stacks/scopes.h"
#include "shim/track/events.h"
#include "shim/track/registry.h"

namespace cudawatch {

struct Tracker;

template <class Event, class... Bases>
concept OneOf = (std::derived_from<Event, Bases> || ...);

// One call of the program's, as the parts see it. Through a wrapper it has no result until the driver or a part gives
// one. Through CUPTI it has been made already.
class Call {
 public:
  // It must not outlive the function whose frame is `entry`, which by default is the one that makes it.
  Call(Tracker& tracker, Thread& caller, std::string_view symbol, std::optional<CUresult> result,
       const void* entry = __builtin_frame_address(0));

  bool is_wrapped() const { return is_wrapped_; }
  bool has_result() const { return has_result_; }
  CUresult result() const { return result_; }
  bool succeeded() const { return result_ == CUDA_SUCCESS; }

  // Sets what the program gets. If there was no result yet, the driver is not called.
  void answer(CUresult result) {
    result_ = result;
    has_result_ = true;
  }

  // Hold no lock for the first use, since a new stack may need the loader's.
  StackId stack() { return stack_ ? *stack_ : find_stack(); }

  ScopeId scope() { return scopes_.current(thread); }

  std::string_view symbol() const { return symbol_; }

  // The name that the program knows: that of the runtime call in progress, if any, without version or stream suffix.
  std::string_view api() const;
  bool is_probably_a_runtime_launch() const;
  FailedCall failure();

  // Records a finding that accounts for the call's failure, so that no other rule reports it.
  FindingLog::Handle explain(Finding finding);
  void fold_into(FindingLog::Handle cause);
  bool is_explained() const { return is_explained_; }
  void set_explained();

  // The thread's current context, or null. One that was created unseen is taken on now.
  LiveContext* context();

  // The same, but it takes none on, so it suits a call that failed.
  LiveContext* known_context();

  // The context that a stream was created in; for a green context's, the one that holds its memory. May be null.
  ContextRef context_of(CUstream stream);

  // A stream's log and its context; both are null if there is no context. It stays valid for the whole call.
  const StreamRef& place(CUstream stream);

  Thread& thread;
  const void* const frame;         // where a walk of its stack starts
  ThreadRecord* record = nullptr;  // where the journal says that the thread is in this call, if it does

 private:
  StackId find_stack();

  Tracker& tracker_;
  Scopes& scopes_;
  Registry::Cache& cache_;
  std::string_view symbol_;
  std::optional<StackId> stack_;
  CUresult result_;
  bool has_result_;
  bool is_wrapped_;
  bool is_explained_ = false;
};

}  // namespace cudawatch
