#pragma once
#include "cupti/subscription.h"

namespace cudawatch {

void on_callback(const cupti::Event& callback) noexcept;

// Every callback costs time, so these choose: the calls that the wrappers do not cover, and those that they do.
bool is_wanted_beside_wrappers(cupti::Api api, uint32_t id, std::string_view name);
bool is_wrapped(cupti::Api api, uint32_t id, std::string_view name);

}  // namespace cudawatch
