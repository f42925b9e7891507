#pragma once
#include "shim/process/lifetime.h"

namespace cudawatch {

// Passes on what a pool has done. `name` stands where a call's would.
template <class Event>
void observe_pool(std::string_view name, Event event) noexcept {
  Watch* watch = current_watch();
  Thread* thread = watch != nullptr ? Thread::available() : nullptr;
  if (thread == nullptr) return;
  as_our_own([&] {
    Call call(watch->tracker, *thread, name, CUDA_SUCCESS);
    watch->handle(call, event);
  });
}

// Puts CuPy's hook in place if this thread wants it. Call it outside our own code, since it takes the GIL.
void hook_cupy_if_wanted(Thread& thread);

}  // namespace cudawatch
