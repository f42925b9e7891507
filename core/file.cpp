#include "core/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

namespace cudawatch {

int above_standard_streams(int fd) {
  if (fd < 0 || fd > STDERR_FILENO) return fd;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(fd);
  return moved;
}

std::optional<std::string> read_to_end(int fd, uint64_t limit) {
  struct stat status {};
  if (fstat(fd, &status) != 0) return std::nullopt;
  std::string bytes;
  size_t filled = 0;
  const auto expected = static_cast<size_t>(status.st_size);
  while (std::max(filled, expected) <= limit) {
    if (filled == bytes.size()) bytes.resize(std::min(std::max(filled * 2, expected), limit) + 4096);
    const ssize_t got = TEMP_FAILURE_RETRY(read(fd, bytes.data() + filled, bytes.size() - filled));
    if (got < 0) return std::nullopt;
    if (got == 0) {
      bytes.resize(filled);
      return bytes;
    }
    filled += got;
  }
  errno = EFBIG;
  return std::nullopt;
}

std::optional<std::string> read_file(const std::string& path, uint64_t limit) {
  // Opened without blocking, so that a named pipe with no writer reads as empty instead of hanging.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file || fcntl(file.get(), F_SETFL, 0) != 0) return std::nullopt;
  return read_to_end(file.get(), limit);
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written <= 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

bool make_folders(const std::string& path) {
  for (size_t end = path.find('/', 1);; end = path.find('/', end + 1)) {
    const std::string folder = path.substr(0, end);
    if (access(folder.c_str(), F_OK) != 0 && mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) return false;
    if (end == std::string::npos) return true;
  }
}

bool is_planted_symlink(const std::string& folder) {
  struct stat status {};
  return lstat(folder.substr(0, folder.find_last_not_of('/') + 1).c_str(), &status) == 0 && S_ISLNK(status.st_mode) &&
         status.st_uid != geteuid() && status.st_uid != 0;
}

bool within_file_size_limit(uint64_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

}  // namespace cudawatch
