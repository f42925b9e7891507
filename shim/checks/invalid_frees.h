#pragma once
#include "core/rules/pointers.h"
#include "shim/platform/errors.h"
#include "shim/platform/modules.h"
#include "shim/track/call.h"

namespace cudawatch {

// Frees that the driver refused because the pointer starts no live allocation of that kind.
class InvalidFrees {
 public:
  explicit InvalidFrees(const Memory& memory) : memory_(memory) {}

  void after(Call& call, const event::Free& free) const {
    // Libraries unregister memory just in case it was registered.
    if (free.releaser == Releaser::unregister || call.is_explained()) return;
    if (call.succeeded() || !free.is_tracked || free.released || is_about_circumstances(call.result())) return;
    const bool is_host_memory = !memory_.live_at(free.pointer) && is_readable(free.pointer);
    if (auto finding = rules::invalid_free({call.failure(), free.pointer, free.releaser, is_host_memory}, memory_)) {
      call.explain(std::move(*finding));
    }
  }

 private:
  const Memory& memory_;
};

}  // namespace cudawatch
