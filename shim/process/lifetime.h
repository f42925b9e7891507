#pragma once
// When watching starts and stops, and what a fork does to it.
#include "shim/platform/thread.h"
#include "shim/process/watch.h"

namespace cudawatch {

// Null before CUDA is first used, in a child forked after that, and once we have given up.
Watch* current_watch();

// Opens the journal, unless that has been done. Null where current_watch() must stay so.
Watch* start_watch();

// Notes the call that initialised CUDA. True for the first caller only.
bool note_cuda_started(std::string_view api);

// In such a child CUDA cannot work, and we make no CUDA or CUPTI call.
bool is_forked_after_cuda();
void report_call_after_fork(Thread& thread, std::string_view api, int code);

// For a failure of our own. The program runs on unwatched, and the report says so.
void give_up(const std::exception& why) noexcept;
bool has_given_up();

// Runs code of ours: CUDA calls pass straight through meanwhile, and no failure gets out.
template <class Action>
void as_our_own(Action action) {
  const ReentryGuard guard;
  try {
    action();
  } catch (const std::exception& failure) {
    give_up(failure);
  }
}

// The watch that has something to report at exit, even in the cases above; null if there is none.
Watch* watch_to_report();

}  // namespace cudawatch
