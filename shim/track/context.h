#pragma once
#include <deque>
#include <memory>
#include <mutex>

#include "core/model/suspects.h"
#include "shim/platform/attachments.h"
#include "shim/platform/cuda.h"

namespace cudawatch {

// Kept for as long as its context, and used again once the program has destroyed the stream and it has drained.
struct Stream : Attachments<Stream, 1> {
  explicit Stream(uint32_t position) : number(position) {}

  // Held from logging a launch to marking it, so that threads that share the stream log in the GPU's order.
  std::timed_mutex order;
  std::unique_lock<std::timed_mutex> lock_order();  // may fail

  StreamLog log;
  const uint32_t number;             // in its context, from 0
  std::atomic<uint32_t> reuses = 0;  // how many of the program's streams it stood for before this one
};

// One life of a context: a primary context that is reset starts another.
struct LiveContext : Attachments<LiveContext, 2>, std::enable_shared_from_this<LiveContext> {
  LiveContext(CUcontext context, CUdevice on_device, Context& counted_in, uint32_t number)
      : handle(context), device(on_device), model(counted_in), serial(number) {}
  ~LiveContext() { detach_all(); }  // while they can still read the fields

  Stream& add_stream(StreamKind kind);
  void retire(Stream& stream);
  Stream& legacy_stream();
  bool has_launched_in_legacy_stream() const;

  // Where each stream that has had work has got to.
  using Positions = std::vector<std::pair<Stream*, uint64_t>>;
  Positions positions();
  Suspects suspects();

  const CUcontext handle;
  const CUdevice device;
  Context& model;
  const uint32_t serial;
  bool is_under_mps = false;

  std::atomic<int> attach_count = 0;  // by cuCtxAttach
  std::atomic<bool> faulted = false;
  std::atomic<bool> has_unmarked_work = false;  // so only the program's waits show what has finished
  std::atomic<bool> destroyed = false;          // by the driver

  // Held by a thread that makes calls in this context without the program having made it current.
  std::mutex visit;
  bool closed = false;

  alignas(64) std::atomic<uint64_t> submissions = 0;

 private:
  alignas(64) std::mutex mutex_;
  std::deque<Stream> streams_;
  std::deque<Stream*> retired_;
  std::atomic<Stream*> legacy_ = nullptr;
};

using ContextRef = std::shared_ptr<LiveContext>;

struct StreamRef {
  ContextRef context;
  Stream* stream = nullptr;
};

}  // namespace cudawatch
