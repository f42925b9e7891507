#pragma once
#include <atomic>
#include <cstddef>
#include <optional>

#include "shim/platform/module_symbols.h"

namespace cudawatch::hosts {

// HotSpot runs "critical" foreign calls without leaving Java state. Entering JVMTI from one would return the thread
// to Java marked as native, and the collector would then move objects under it. No API tells, so this reads the
// thread's state through the tables that HotSpot exports for debuggers.
class HotSpotThreads {
 public:
  explicit HotSpotThreads(const ModuleSymbols& jvm);

  // `jni` is the calling thread's JNIEnv. Always true on other JVMs.
  bool is_in_native_code(const void* jni) const;

 private:
  std::optional<size_t> state_offset_;
  mutable std::atomic<size_t> jni_offset_{0};
};

}  // namespace cudawatch::hosts
