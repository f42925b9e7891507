#include "shim/process/exit.h"

#include <cstdlib>

#include "shim/process/final_report.h"
#include "shim/process/identity.h"
#include "shim/process/lifetime.h"

namespace cudawatch {
namespace {

void last_look() {
  Watch* watch = current_watch();
  if (watch == nullptr || ReentryGuard::is_held()) return;
  as_our_own([&] { watch->take_last_look(); });
}

// Returns whether the process passed, as far as that is for it to say.
bool finish_and_report(Watch& watch, int status) {
  bool passed = false;
  as_our_own([&] {
    if (current_watch() != nullptr) watch.finish();
    watch.model.journal.finish(status);
    // `cudawatch run` can report only what reached the disk.
    const bool left_to_run = is_part_of_a_run() && !watch.model.journal.whole_file().empty();
    passed = left_to_run || print_final_report(watch);
  });
  return passed;
}

void finish(int status, void*) {
  // exit() in a signal handler may have interrupted us with a lock held. The journal then stands as after a kill.
  if (ReentryGuard::is_in_our_code()) return;
  Watch* watch = watch_to_report();
  const bool passed = (watch == nullptr || finish_and_report(*watch, status)) && !has_given_up();
  if (passed || status != 0 || is_part_of_a_run()) return;
  const int on_failure = watch != nullptr ? watch->options.error_exitcode.value_or(0) : error_exitcode_variable();
  // glibc lets a handler call exit again: the remaining ones run, and streams are flushed.
  if (on_failure != 0) std::exit(on_failure);
}

// Other libraries' static destructors may run after ours, and still free memory. A handler that is registered now
// runs after them all, whether we were preloaded or injected.
[[gnu::destructor]] void finish_after_all_destructors() {
  if (watch_to_report() != nullptr || has_given_up()) on_exit(finish, nullptr);
}

}  // namespace

void look_again_at_exit() {
  static std::atomic<bool> arranged = false;
  if (!arranged.exchange(true)) std::atexit(last_look);
}

}  // namespace cudawatch
