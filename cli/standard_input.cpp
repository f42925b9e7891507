#include "cli/standard_input.h"

#include <poll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>

#include "core/text.h"

namespace cudawatch {
namespace {

bool has_event(int descriptor, short event) {
  pollfd source{descriptor, event};
  return poll(&source, 1, 0) > 0 && (source.revents & event) != 0;
}

// Readable once anyone has read a byte from `descriptor`.
Descriptor watch_reads(int descriptor) {
  Descriptor events(inotify_init1(IN_CLOEXEC));
  const std::string path = text("/proc/self/fd/{}", descriptor);
  const bool watches = events && inotify_add_watch(events.get(), path.c_str(), IN_ACCESS | IN_ONESHOT) >= 0;
  return watches ? std::move(events) : Descriptor();
}

// Some kernels and sandboxes take the watch, and then say nothing.
bool kernel_reports_reads(bool of_sockets) {
  std::array<int, 2> ends{};
  if ((of_sockets ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) : pipe(ends.data())) != 0) return false;
  const Descriptor reading(ends[0]), writing(ends[1]);
  const Descriptor events = watch_reads(reading.get());
  char byte = 0;
  return events && write_all(writing.get(), "x") && read(reading.get(), &byte, 1) == 1 &&
         has_event(events.get(), POLLIN);
}

int bytes_waiting() {
  int bytes = 0;
  return ioctl(STDIN_FILENO, FIONREAD, &bytes) == 0 ? bytes : 0;
}

bool is_null_device(const struct stat& input) {
  struct stat null {};
  return S_ISCHR(input.st_mode) && stat("/dev/null", &null) == 0 && input.st_rdev == null.st_rdev;
}

}  // namespace

StandardInput::StandardInput() {
  struct stat input {};
  if (fstat(STDIN_FILENO, &input) != 0 || is_null_device(input)) return;
  if (S_ISREG(input.st_mode) || S_ISBLK(input.st_mode)) {
    type_ = Type::file;
    offset_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
    return;
  }
  type_ = Type::stream;
  is_terminal_ = isatty(STDIN_FILENO) == 1;
  const bool has_ended = has_event(STDIN_FILENO, POLLHUP) || has_event(STDIN_FILENO, POLLRDHUP);
  waiting_bytes_ = bytes_waiting();
  // With no writer left, the count alone tells.
  if (has_ended) return;
  if (kernel_reports_reads(S_ISSOCK(input.st_mode))) read_events_ = watch_reads(STDIN_FILENO);
  if (!read_events_) type_ = Type::unknown;
}

std::string_view StandardInput::why_spent() const {
  constexpr std::string_view was_read = "it read its standard input";
  switch (type_) {
    case Type::empty:
      return {};
    case Type::file:
      return lseek(STDIN_FILENO, 0, SEEK_CUR) != offset_ ? was_read : "";
    case Type::stream:
      return bytes_waiting() < waiting_bytes_ || (read_events_ && has_event(read_events_.get(), POLLIN)) ? was_read
                                                                                                         : "";
    default:
      return "this system does not tell whether it read its standard input; if it needs none, add < /dev/null";
  }
}

}  // namespace cudawatch
