#pragma once
// What keeps an endless run in bounded memory. Totals stay exact past every cap, and a note says what was dropped.
#include <cstddef>
#include <functional>
#include <string_view>

#include "core/text.h"

namespace cudawatch::caps {

constexpr size_t modules = 4096;
constexpr size_t host_frames = 16384;
// Tensors have as much again of the next three, so that they never crowd out the driver's calls.
constexpr size_t stacks = 16384;
constexpr size_t stack_bytes = 10 * MiB;
constexpr size_t sites = 8192;
constexpr size_t contexts = 64;
constexpr size_t kernels = 8192;
constexpr size_t kernel_name_bytes = 2 * MiB;
constexpr size_t configurations = 16384;
constexpr size_t configurations_per_kernel = 1024;
constexpr size_t findings_per_rule = 200;
constexpr size_t brief_findings = 4096;  // past that, in all; they keep what a suppression or a baseline matches
constexpr size_t retries_per_finding = 8;
constexpr size_t revisions_per_finding = 16;
constexpr size_t freed_ranges = 8192;
constexpr size_t freed_tensors = 4096;
constexpr size_t listed_streams = 256;
constexpr size_t listed_threads = 256;
constexpr size_t hangs_at_once = 16;
constexpr size_t argument_bytes = 256;
// Past these a finding only lacks its scope, which is worth no note.
constexpr size_t scopes = 4096;
constexpr size_t held_scopes = 2048;
constexpr size_t registered_names = 8192;  // of NVTX's domains and strings

// Told what was not recorded, such as "call stacks", and the cap it ran into.
using OnDrop = std::function<void(std::string_view what, size_t cap)>;

}  // namespace cudawatch::caps
