#pragma once
#include "core/finding.h"
#include "core/rules/failed_call.h"

namespace cudawatch::rules {

// `cause` is where the context was created or, for a destroyed one, destroyed.
Finding no_context(const FailedCall& call, StackId cause);
Finding fork_after_init(const FailedCall& call, std::string_view first_api, StackId first_call);
Finding capture_conflict(const FailedCall& call, StackId capture, bool same_thread);

}  // namespace cudawatch::rules
