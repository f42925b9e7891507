#include "core/journal/storage.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <system_error>

#include "core/journal/reader.h"

namespace cudawatch {
namespace {

// A multiple of every page size.
constexpr uint64_t least_step = 64 * KiB;
constexpr uint64_t largest_step = 2 * MiB;

std::string errno_text() { return std::generic_category().message(errno); }

uint64_t page_bytes() { return sysconf(_SC_PAGESIZE); }

// Null on failure.
char* map_pages(char* address, uint64_t bytes, int flags, int fd = -1, uint64_t offset = 0) {
  void* pages = mmap(address, bytes, PROT_READ | PROT_WRITE, flags, fd, static_cast<off_t>(offset));
  return pages != MAP_FAILED ? static_cast<char*>(pages) : nullptr;
}

// On btrfs, rewriting a page needs new space, and a full disk would then raise SIGBUS. Others refuse the flag.
void forbid_copy_on_write(int fd) {
  int flags = 0;
  if (ioctl(fd, FS_IOC_GETFLAGS, &flags) != 0) return;
  flags |= FS_NOCOW_FL;
  ioctl(fd, FS_IOC_SETFLAGS, &flags);
}

bool write_header(int fd) {
  const JournalHeader header{.used = sizeof(JournalHeader)};
  errno = EFBIG;
  return within_file_size_limit(least_step) && write_all(fd, {reinterpret_cast<const char*>(&header), sizeof header});
}

// The file is opened again whenever it grows, and by then the program may have changed its folder.
std::string anchored(const std::string& folder) {
  if (folder.starts_with('/')) return folder;
  const std::unique_ptr<char, void (*)(void*)> current(getcwd(nullptr, 0), std::free);
  return current ? text("{}/{}", current.get(), folder) : folder;
}

}  // namespace

Storage::Storage(const std::string& folder, const std::string& stem) {
  if (!folder.empty()) create(anchored(folder), stem);
  if (!windows_.empty()) return;
  add_window(0, sizeof(JournalHeader));
  header() = {.used = sizeof(JournalHeader)};
}

Storage::~Storage() {
  for (const Window& window : windows_) munmap(window.base, window.end - window.start);
}

// The header is written before anything else, so that a kill at any moment leaves a file that reads. With no room
// for a journal the file stays, empty, so that the gate knows of this process and refuses the run.
void Storage::create(const std::string& folder, const std::string& stem) {
  if (is_planted_symlink(folder)) {
    write_error_ = text("cannot write a journal in {}: it is another user's symbolic link", folder);
    return;
  }
  const std::string draft = text("{}/.{}.new", folder, stem);
  Descriptor file;
  if (make_folders(folder)) {
    unlink(draft.c_str());
    file = Descriptor(open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  }
  const auto note_trouble = [&] { write_error_ = text("cannot write a journal in {}: {}", folder, errno_text()); };
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) return note_trouble();
  inode_ = status.st_ino;
  forbid_copy_on_write(file.get());
  if (!write_header(file.get())) note_trouble();

  // exec keeps the pid, so the first name may be taken.
  path_ = text("{}/{}{}", folder, stem, journal_extension);
  for (int n = 2; lstat(path_.c_str(), &status) == 0; ++n)
    path_ = text("{}/{}.{}{}", folder, stem, n, journal_extension);
  if (rename(draft.c_str(), path_.c_str()) != 0) {
    note_trouble();
    unlink(draft.c_str());
  } else if (write_error_.empty()) {
    if (char* base = map_file(0, least_step)) return windows_.push_back({base, 0, 0, least_step});
    note_trouble();
  }
  // A header alone would read as a process with no findings.
  [[maybe_unused]] const int ignored = ftruncate(file.get(), 0);
  path_.clear();
}

Descriptor Storage::reopen() const {
  Descriptor file(open(path_.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!file || (fstat(file.get(), &status) == 0 && status.st_ino == inode_)) return file;
  errno = ESTALE;
  return Descriptor();
}

// Space is claimed before it is mapped: a store to a hole on a full disk raises SIGBUS.
char* Storage::map_file(uint64_t start, uint64_t end) {
  const Descriptor file = reopen();
  if (!file) return nullptr;
  int error = EFBIG;
  if (within_file_size_limit(end)) {
    do {
      error = posix_fallocate(file.get(), static_cast<off_t>(size()), static_cast<off_t>(end - size()));
    } while (error == EINTR);
  }
  if (error == 0) {
    if (char* base = map_pages(nullptr, end - start, MAP_SHARED, file.get(), start)) return base;
    error = errno;
  }
  // A part that was claimed and never written would read as corrupt records.
  [[maybe_unused]] const int ignored = ftruncate(file.get(), static_cast<off_t>(size()));
  errno = error;
  return nullptr;
}

void Storage::add_window(uint64_t first_record, uint64_t least_end) {
  if (least_end > max_journal_bytes) throw std::length_error("the journal has reached " + size_text(max_journal_bytes));
  const uint64_t start = first_record / page_bytes() * page_bytes();
  const uint64_t end =
      std::min(round_up(std::max(least_end, size() + std::min(size(), largest_step)), least_step), max_journal_bytes);
  char* base = nullptr;
  if (is_whole_on_disk() && !sealed_) {
    base = map_file(start, end);
    if (base == nullptr) write_error_ = text("cannot extend {}: {}", path_, errno_text());
  }
  if (base == nullptr) base = map_pages(nullptr, end - start, MAP_PRIVATE | MAP_ANONYMOUS);
  if (base == nullptr) throw std::bad_alloc();
  windows_.push_back({base, start, first_record, end});
}

char* Storage::begin_record(const RecordHeader& record) {
  const uint64_t used = header().used;
  if (used + size_of(record) > size()) {
    // If the file ends here, it must read as cut inside this record, not as corrupt.
    std::memcpy(windows_.back().at(used), &record, std::min<uint64_t>(sizeof record, size() - used));
    add_window(used, used + size_of(record));
  }
  char* start = windows_.back().at(used);
  std::memcpy(start, &record, sizeof record);
  return start + sizeof record;
}

std::string Storage::bytes() const {
  std::string copy(header().used, '\0');
  uint64_t end = copy.size();
  for (auto window = windows_.rbegin(); window != windows_.rend(); end = window++->first_record) {
    std::copy(window->at(window->first_record), window->at(end), copy.data() + window->first_record);
  }
  return copy;
}

void Storage::seal() {
  if (!is_whole_on_disk() || std::exchange(sealed_, true)) return;
  const Descriptor file = reopen();
  if (!file) {
    write_error_ = text("cannot finish {}: {}", path_, errno_text());
    return;
  }
  const uint64_t used = header().used;
  for (const Window& window : windows_) {
    const uint64_t kept = std::min(round_up(used, page_bytes()), window.end);
    // The kernel swaps the pages under running threads atomically. ThreadSanitizer's mmap would call that a write.
    if (syscall(SYS_mmap, window.base, kept - window.start, long{PROT_READ | PROT_WRITE}, long{MAP_PRIVATE | MAP_FIXED},
                long{file.get()}, window.start) == -1)
      return;
    constexpr int blank = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (kept < window.end && map_pages(window.at(kept), window.end - kept, blank) == nullptr) return;
  }
  void* frozen = mmap(nullptr, used, PROT_READ, MAP_SHARED, file.get(), 0);
  if (frozen == MAP_FAILED) return;
  const uint64_t seal = seal_of({static_cast<char*>(frozen), used});
  munmap(frozen, used);
  // Neither step is needed to read the file, so neither failure is reported.
  [[maybe_unused]] const bool done = ftruncate(file.get(), static_cast<off_t>(used)) == 0 &&
                                     pwrite(file.get(), &seal, sizeof seal, offsetof(JournalHeader, seal)) > 0;
}

}  // namespace cudawatch
