#pragma once
#include "core/finding.h"
#include "core/libraries.h"
#include "core/rules/failed_call.h"

namespace cudawatch::rules {

bool is_expected_probe(std::string_view api, int code);

// Getters and queries, which fail harmlessly without a context or after a fork.
bool is_query(std::string_view api);

Finding api_error(const FailedCall& call, const Origin& origin);

}  // namespace cudawatch::rules
