#pragma once
#include <pthread.h>

#include <csignal>
#include <system_error>
#include <thread>

#include "shim/platform/thread.h"

namespace cudawatch {

// Starts a thread that runs for good, takes none of the program's signals and is not watched.
template <class Body>
bool start_background_thread(Body body) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool is_running = true;
  try {
    std::thread([run = std::move(body)] {
      const ReentryGuard guard;
      try {
        run();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it must not take the program down
      }
    }).detach();
  } catch (const std::system_error&) {
    is_running = false;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return is_running;
}

}  // namespace cudawatch
