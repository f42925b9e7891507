#pragma once

namespace cudawatch {

// Has NVTX load this library as its tool, unless it has one. Each module asks at its first call of the extension.
void offer_to_nvtx();

}  // namespace cudawatch
