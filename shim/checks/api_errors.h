#pragma once
#include "core/model/model.h"
#include "core/rules/api_error.h"
#include "shim/track/call.h"

namespace cudawatch {

// Reports the failures that no other check has explained.
class ApiErrors {
 public:
  explicit ApiErrors(const StackTable& stacks) : stacks_(stacks) {}

  // Not sooner, since an injected library starts inside cuInit.
  void on(const event::ContextOpened&) {
    if (!is_listening_.exchange(true)) listen_to_driver_log();
  }

  void after(Call& call, const event::Failure& failure) const {
    if (!failure.is_final || call.is_explained()) return;
    call.explain(rules::api_error(call.failure(), stacks_.origin(call.stack())));
  }

 private:
  const StackTable& stacks_;
  std::atomic<bool> is_listening_ = false;
};

}  // namespace cudawatch
