#pragma once
#include <string>

namespace cudawatch::hosts {

// The name of the calling threading.Thread. Empty for the main thread, and wherever it cannot be read.
std::string python_thread_name();

}  // namespace cudawatch::hosts
