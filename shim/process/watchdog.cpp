#include "shim/process/watchdog.h"

#include <sys/prctl.h>

#include "core/process.h"
#include "shim/platform/background_thread.h"
#include "shim/platform/log.h"
#include "shim/process/final_report.h"
#include "shim/process/identity.h"
#include "shim/process/lifetime.h"

namespace cudawatch {

void Watchdog::start() {
  if (has_started_.exchange(true)) return;
  const bool runs = start_background_thread([this] {
    prctl(PR_SET_NAME, "cudawatch");
    // Time in which the process was stopped, by a signal or a debugger, does not count against it.
    constexpr uint64_t longest_ns = 3 * std::chrono::nanoseconds(Hangs::interval).count();
    as_our_own([&] {
      for (uint64_t then = steady_time_ns(), now = then; look(std::min(now - then, longest_ns));) {
        std::this_thread::sleep_for(Hangs::interval);
        then = std::exchange(now, steady_time_ns());
      }
    });
  });
  if (!runs)
    watch_.model.findings.note_coverage(topics::hangs,
                                        "hangs are not watched for, because a thread could not be started");
}

// False once there is nothing more to watch.
bool Watchdog::look(uint64_t elapsed_ns) {
  const std::lock_guard lock(mutex_);
  if (has_stopped_ || has_given_up()) return false;
  const Hangs::Sight sight = watch_.hangs.look(elapsed_ns);
  if (!sight.is_overdue || watch_.options.on_hang != OnHang::kill) return true;
  // A fault stops the marks too, and a thread that was waiting would have been told of it.
  if (!sight.host_waits) {
    watch_.tracker.registry.visit_each(
        [&](LiveContext& context) { watch_.faults.look_for_unseen(context, Faults::SeenBy::our_wait); });
  }
  if (watch_.hangs.look(0).is_overdue) end_the_program();
  return true;
}

void Watchdog::stop() {
  const std::lock_guard lock(mutex_);
  has_stopped_ = true;
  watch_.hangs.look(0);
}

void Watchdog::end_the_program() {
  log::warning("ending the program, as --on-hang kill asks");
  // The driver ends the program itself once it has written a dump.
  watch_.dumps.trigger();
  if (!is_part_of_a_run()) print_final_report(watch_);
  kill(getpid(), SIGKILL);
}

}  // namespace cudawatch
