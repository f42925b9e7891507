#pragma once
#include "shim/track/call.h"

namespace cudawatch {

// Driver calls on a thread whose context is missing or destroyed.
class NoContext {
 public:
  explicit NoContext(FindingLog& findings) : findings_(findings) {}

  void on(const event::ContextOpened& opened);
  void on(const event::ContextClosed& closed) { destroyed_at_ = closed.stack; }
  void after(Call& call, const event::Failure& failure);
  void after(Call& call, const event::Return&) {
    if (auto* failed = call.thread.find<FailedTry>(); failed != nullptr && failed->finding != nullptr) {
      withdraw_if_retried(call, *failed);
    }
  }

 private:
  // A call that found no context, in case it was the runtime's and is about to be tried again.
  struct FailedTry {
    FindingLog::Handle finding = nullptr;
    std::string_view symbol;
  };

  void withdraw_if_retried(const Call& call, FailedTry& failed);

  FindingLog& findings_;
  std::atomic<StackId> created_at_ = StackId::none;
  std::atomic<StackId> destroyed_at_ = StackId::none;
};

}  // namespace cudawatch
