#include "cli/terminal.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "core/job_log.h"
#include "core/text.h"

namespace cudawatch {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool print(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd ready{.fd = descriptor, .events = POLLOUT};
      poll(&ready, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

void say(std::string_view sentence) {
  print(STDERR_FILENO, inert_in_logs(text("cudawatch: {}\n", printable(sentence)), plain_escapes));
}

void say(const std::exception& error) {
  say(dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "ran out of memory" : error.what());
}

bool is_terminal(int descriptor) { return isatty(descriptor) == 1 && variable("TERM") != "dumb"; }

bool wants_colour(int descriptor) { return is_terminal(descriptor) && variable("NO_COLOR").empty(); }

void ProgressLine::operator()(size_t done, size_t total) {
  if (done == total) {
    if (shown_) print(STDERR_FILENO, "\r\x1b[K");
  } else if ((Clock::now() >= next_ || (!shown_ && total >= many)) && is_terminal(STDERR_FILENO)) {
    print(STDERR_FILENO, text("\rcudawatch: read {} of {} journals", done, total));
    next_ = Clock::now() + interval;
    shown_ = true;
  }
}

}  // namespace cudawatch
