#pragma once
#include "core/topics.h"
#include "shim/track/call.h"

namespace cudawatch {

// Says what is lost for work that only CUPTI saw, and for calls whose effect is not followed.
class UnfollowedCalls {
 public:
  explicit UnfollowedCalls(FindingLog& findings) : findings_(findings) {}

  void after(Call& call, const event::Submit& submit) {
    if (!call.is_wrapped() && submit.runs) note();
  }
  void after(Call& call, const event::Allocate& allocate) {
    if (!call.is_wrapped() && allocate.counted_in != nullptr) note();
  }
  void after(Call& call, const event::Unfollowed& unfollowed) {
    if (!call.succeeded()) return;
    findings_.note_coverage(unfollowed.topic, text("{} was called; {}", call.api(), unfollowed.consequence));
  }

 private:
  void note() {
    if (has_noted_.load(std::memory_order_relaxed) || has_noted_.exchange(true)) return;
    findings_.note_coverage(
        topics::wrappers,
        "some calls were seen only through CUPTI, since the library was not preloaded or their caller was loaded with "
        "RTLD_DEEPBIND; they get no progress marks, --memory-limit or deep checks",
        "use `cudawatch run`, and add --blame sync if this note remains");
  }

  FindingLog& findings_;
  std::atomic<bool> has_noted_ = false;
};

}  // namespace cudawatch
