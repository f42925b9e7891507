#include "shim/checks/no_context.h"

#include "core/rules/misuse.h"
#include "cupti/subscription.h"
#include "shim/platform/errors.h"

namespace cudawatch {

void NoContext::on(const event::ContextOpened& opened) {
  if (opened.stack != StackId::none) created_at_ = opened.stack;
}

void NoContext::after(Call& call, const event::Failure& failure) {
  const bool is_runtime = plain_name(call.symbol()).starts_with("cuda");
  if (!failure.is_final || call.is_explained() || !lacks_context(call.result()) || is_runtime) return;
  Finding finding =
      rules::no_context(call.failure(), call.result() == CUDA_ERROR_CONTEXT_IS_DESTROYED ? destroyed_at_ : created_at_);
  // Where CUPTI does not show the runtime's call, this may be a static cudart's first try on a new thread.
  const bool is_sure = cupti::is_active() && !call.is_probably_a_runtime_launch();
  call.thread.get<FailedTry>() = {
      is_sure ? findings_.report(std::move(finding)) : findings_.report_unannounced(std::move(finding)), call.symbol()};
  call.set_explained();
}

void NoContext::withdraw_if_retried(const Call& call, FailedTry& failed) {
  // The runtime sets the context up between its two tries.
  if (call.symbol().starts_with("cuDevice") || call.symbol() == "cuInit") return;
  const FindingLog::Handle finding = std::exchange(failed.finding, nullptr);
  if (call.symbol() == failed.symbol && !lacks_context(call.result())) findings_.withdraw_one(finding);
}

}  // namespace cudawatch
