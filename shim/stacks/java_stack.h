#pragma once
// The calling thread's Java frames. JCuda calls CUDA inside JNI critical regions, where a JNI call or an allocation
// on the Java heap may wait for a collection that is waiting for this thread. Nothing here does either.
#include <cstdint>
#include <vector>

#include "core/stack.h"

namespace cudawatch::hosts {

uint64_t java_key() noexcept;

// Innermost first.
std::vector<HostFrame> java_frames();

// Empty for the main thread, and for one that is not Java's.
std::string java_thread_name();

}  // namespace cudawatch::hosts
