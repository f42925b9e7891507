#include "core/rules/misuse.h"

#include "core/rules/wording.h"

namespace cudawatch::rules {

Finding no_context(const FailedCall& call, StackId cause) {
  if (call.code == context_destroyed) {
    Finding finding =
        about_call(Rule::no_context, call, text("{} was called in a context that has been destroyed", call.api),
                   "make a live context current with cuCtxSetCurrent, or destroy this one later");
    if (cause != StackId::none) finding.related.push_back({"a context was destroyed", cause});
    return finding;
  }
  Finding finding =
      about_call(Rule::no_context, call, text("{} was called on a thread with no current context", call.api));
  if (cause == StackId::none) {
    finding.hint = "get a context with cuDevicePrimaryCtxRetain, and make it current with cuCtxSetCurrent";
    return finding;
  }
  finding.related.push_back({"a context was created", cause});
  finding.hint = "call cuCtxSetCurrent on this thread first, since each thread has its own current context";
  return finding;
}

Finding fork_after_init(const FailedCall& call, std::string_view first_api, StackId first_call) {
  Finding finding = about_call(
      Rule::fork_after_init, call,
      text("{} cannot work in this process, which was forked after its parent had initialised CUDA", call.api),
      "fork before the first CUDA call, or start a fresh process, as Python's \"spawn\" method does");
  finding.related.push_back({text("the parent initialised CUDA with {}", first_api), first_call});
  finding.details["initialised_by"] = first_api;
  return finding;
}

Finding capture_conflict(const FailedCall& call, StackId capture, bool same_thread) {
  Finding finding = about_call(
      Rule::capture_conflict, call,
      text("{} is not allowed while {} is capturing a stream, and the capture is lost", call.api,
           same_thread ? "this thread" : "another thread"),
      same_thread ? "move the call out of the capture, or use its stream-ordered form on the capturing stream"
                  : "begin the capture with cudaStreamCaptureModeThreadLocal on a non-blocking stream");
  if (capture != StackId::none) finding.related.push_back({"the capture began", capture});
  return finding;
}

}  // namespace cudawatch::rules
