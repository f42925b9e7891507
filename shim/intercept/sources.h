#pragma once
// Which of the two sources, wrappers and CUPTI, is in use, and what the report says when one is missing.
#include "shim/process/watch.h"

namespace cudawatch {

// Once CUDA has been initialised. `wrapped` is false if that call did not come through a wrapper.
void start_sources(Watch& watch, bool wrapped);

// False if the caller may not have it, and is to be given `cupti_taken`.
bool hand_over_cupti() noexcept;
constexpr int cupti_taken = 39;  // CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED

// A library is being loaded with RTLD_DEEPBIND, so that its calls will not reach the wrappers.
void expect_bypass() noexcept;

// CUPTI has seen a call that has a wrapper and did not come through it.
void note_bypass(std::string_view api) noexcept;

}  // namespace cudawatch
