#pragma once

namespace cudawatch {

// Has NVTX load this library as its tool, unless it has one. Each module asks at its first call of NVTX.
void offer_to_nvtx();

// Whether that variable only names this library as the tool, and so must give way to any other.
bool is_our_offer_to_nvtx(const char* variable);

}  // namespace cudawatch
