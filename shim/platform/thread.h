#pragma once
#include <cstdint>
#include <exception>

#include "shim/platform/attachments.h"
#include "shim/platform/driver_log.h"

namespace cudawatch {

// The runtime call in progress on a thread. The driver calls under it take its name, and it has the last word on
// whether they failed, since the runtime probes and retries.
struct RuntimeCall {
  const char* name = nullptr;  // null if there is none
  const char* symbol = nullptr;
  uint32_t correlation = 0;
  bool from_cupti = false;
  uint32_t cupti_generation = 0;
  bool explained = false;
  bool launched = false;
};

// Where a thread is. Each part attaches whatever else it keeps for the thread.
struct Thread : Attachments<Thread, 24> {
  // Null while the thread is inside cudawatch, or inside a driver call that is already being decoded.
  static Thread* available();

  // Wherever the thread is, but null if it has made no call yet.
  static Thread* existing();

  // Told when there is no memory for a Thread, so that a call goes unseen.
  static inline void (*on_failure)(const std::exception&) = nullptr;

  // For a forked child, in which the parent's findings and contexts mean nothing.
  static void abandon();

  bool is_in_runtime_call() const;

  // The driver calls under a runtime call are part of it.
  void begin_driver_call() {
    if (runtime.name == nullptr) driver_sentence.clear();
  }

  RuntimeCall runtime;
  uint32_t runtime_launches = 0;
  int cancel_state = 0;  // the program's, while a ReentryGuard is held
  bool is_in_driver = false;
  bool has_launched_directly = false;  // with cuLaunchKernel, outside any runtime call
  bool has_succeeded = false;          // in a wrapped call
  DriverSentence driver_sentence;      // cleared as each of the program's calls begins
};

// While one exists, CUDA calls on this thread pass straight through, and the thread cannot be cancelled: the files
// that we write and the libraries that we call would add cancellation points to the program.
class ReentryGuard {
 public:
  ReentryGuard();
  ~ReentryGuard();
  ReentryGuard(const ReentryGuard&) = delete;
  ReentryGuard& operator=(const ReentryGuard&) = delete;

  static bool is_held();

  // The same, but false while the thread is only waiting for the driver, and holds none of the model's locks.
  static bool is_in_our_code();

 private:
  unsigned& depth_;
  int cancel_state_ = 0;
};

// Marks the program's own call, inside a ReentryGuard. It can be cancelled as it could unwatched.
class InDriver {
 public:
  explicit InDriver(Thread& thread);
  ~InDriver();
  InDriver(const InDriver&) = delete;
  InDriver& operator=(const InDriver&) = delete;

 private:
  Thread& thread_;
};

}  // namespace cudawatch
