#pragma once
#include <cerrno>
#include <csignal>
#include <ctime>

#include "core/file.h"

namespace cudawatch {

// Keeps from the program a signal that our own work raises on this thread during a scope.
class SwallowSignal {
 public:
  explicit SwallowSignal(int number) {
    sigemptyset(&signal_);
    sigaddset(&signal_, number);
    pthread_sigmask(SIG_BLOCK, &signal_, &before_);
    sigset_t pending;
    was_pending_ = sigpending(&pending) == 0 && sigismember(&pending, number) == 1;
  }
  ~SwallowSignal() {
    const timespec at_once{};
    if (!was_pending_) sigtimedwait(&signal_, nullptr, &at_once);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
    errno = errno_;
  }
  SwallowSignal(const SwallowSignal&) = delete;
  SwallowSignal& operator=(const SwallowSignal&) = delete;

 private:
  int errno_ = errno;
  sigset_t signal_{};
  sigset_t before_{};
  bool was_pending_ = false;
};

inline void write_quietly(int fd, std::string_view bytes) {
  const SwallowSignal closed_pipe(SIGPIPE);
  const SwallowSignal file_too_large(SIGXFSZ);
  write_all(fd, bytes);
}

}  // namespace cudawatch
