#pragma once
// The names of calls and of their errors.
#include <string>
#include <string_view>

namespace cudawatch {

constexpr int device_unavailable = 46;

// "cuMemAlloc" for "cuMemAlloc_v2", and "cudaLaunchKernel" for "__cudaLaunchKernel_ptsz".
std::string_view plain_name(std::string_view symbol);

std::string error_name(int code);

bool lacks_context(int code);

// Whether the error is about the thread, the context or a capture, whatever the call's arguments were.
bool is_about_circumstances(int code);

}  // namespace cudawatch
