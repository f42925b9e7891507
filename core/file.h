#pragma once
#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace cudawatch {

// Moves a new descriptor off 0, 1 and 2. A program that has closed one of those may still write to it, or expect its
// next file to get that number.
int above_standard_streams(int fd);

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(above_standard_streams(fd)) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// On failure errno says why; it is EFBIG past `limit` bytes.
std::optional<std::string> read_to_end(int fd, uint64_t limit);
std::optional<std::string> read_file(const std::string& path, uint64_t limit);

bool write_all(int fd, std::string_view bytes);

// Creates a folder and its parents, for their owner only. On failure errno says why.
bool make_folders(const std::string& path);

// True for a symbolic link that is neither this user's nor root's, and so may lead anywhere.
bool is_planted_symlink(const std::string& folder);

// False if a file of this size would raise SIGXFSZ, which kills the program.
bool within_file_size_limit(uint64_t bytes);

}  // namespace cudawatch
