#pragma once
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "shim/platform/driver.h"
#include "shim/platform/thread.h"
#include "shim/track/context.h"

namespace cudawatch {

// Finds contexts, streams and events by the driver's handles.
class Registry {
 public:
  // A thread's copy of recent answers, which spares a launch every shared lock.
  struct Cache {
    uint64_t epoch = 0;
    ContextRef context;
    StreamRef legacy_stream;
    std::array<std::pair<CUstream, StreamRef>, 16> streams;
  };

  // Empties it if anything has been removed. Call it once for each call, so that what was found stays valid meanwhile.
  Cache& cache_of(Thread& thread) const {
    Cache& cache = thread.get<Cache>();
    if (const uint64_t epoch = epoch_.load(std::memory_order_acquire); cache.epoch != epoch) cache = {.epoch = epoch};
    return cache;
  }

  ContextRef find(CUcontext handle) const;
  std::vector<ContextRef> all() const;

  // Calls `make` unless the handle is known.
  ContextRef find_or_add(CUcontext handle, const std::function<ContextRef(uint32_t serial)>& make);
  ContextRef remove(CUcontext handle);

  // A device's primary context keeps its handle through every reset.
  void set_primary(CUdevice device, CUcontext handle);
  CUcontext primary_of(CUdevice device) const;

  StreamRef find_or_add(CUstream handle, const ContextRef& context, StreamKind kind);
  StreamRef find(CUstream handle) const;
  void remove(CUstream handle);

  struct Recorded {
    StreamRef where;
    OrderedPoint at;
  };
  void record(CUevent event, Recorded recorded);
  std::optional<Recorded> find(CUevent event) const;
  void remove(CUevent event);

  // Calls `action` with each context current in turn, and keeps it from being destroyed meanwhile.
  template <class Action>
  void visit_each(Action action) const {
    const RelaxedCapture relaxed;
    for (const ContextRef& context : all()) {
      const std::lock_guard lock(context->visit);
      if (context->closed) continue;
      if (const InContext current(context->handle); current) action(*context);
    }
  }

 private:
  std::atomic<uint64_t> epoch_ = 1;
  alignas(64) mutable std::mutex mutex_;
  std::unordered_map<CUcontext, ContextRef> contexts_;
  std::unordered_map<CUstream, StreamRef> streams_;
  std::unordered_map<CUevent, Recorded> events_;
  std::map<CUdevice, CUcontext> primaries_;
  std::mutex opening_;
  uint32_t serials_ = 0;
};

}  // namespace cudawatch
