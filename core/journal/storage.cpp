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

#include "core/journal/format.h"
#include "core/journal/reader.h"

namespace cudawatch {
namespace {

// A multiple of every page size.
constexpr uint64_t least_step = 64 * KiB;
constexpr uint64_t largest_step = 2 * MiB;

std::string errno_text() { return std::generic_category().message(errno); }

bool map_over(char* address, uint64_t bytes, int flags, int fd, uint64_t offset) {
  return mmap(address, bytes, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd, static_cast<off_t>(offset)) != MAP_FAILED;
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
  void* range = mmap(nullptr, max_journal_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const int error = errno;
  if (range != MAP_FAILED) data_ = static_cast<char*>(range);
  if (!folder.empty()) create(anchored(folder), stem);
  if (data_ == nullptr) throw std::system_error(error, std::generic_category(), "no room to map the journal");
}

Storage::~Storage() { munmap(data_, max_journal_bytes); }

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
  } else if (write_error_.empty() && data_ != nullptr) {
    if (extend_file(least_step)) return;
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
bool Storage::extend_file(uint64_t bytes) {
  const Descriptor file = reopen();
  if (!file) return false;
  int error = EFBIG;
  if (within_file_size_limit(bytes)) {
    do {
      error = posix_fallocate(file.get(), static_cast<off_t>(mapped_), static_cast<off_t>(bytes - mapped_));
    } while (error == EINTR);
  }
  if (error == 0 && map_over(data_ + mapped_, bytes - mapped_, MAP_SHARED, file.get(), mapped_)) {
    mapped_ = bytes;
    return true;
  }
  if (error == 0) error = errno;
  // A part that was claimed and never written would read as corrupt records.
  [[maybe_unused]] const int ignored = ftruncate(file.get(), static_cast<off_t>(mapped_));
  errno = error;
  return false;
}

void Storage::ensure(uint64_t bytes) {
  if (bytes <= mapped_) return;
  if (bytes > max_journal_bytes) throw std::length_error("the journal has reached " + size_text(max_journal_bytes));
  const uint64_t wanted =
      std::min(round_up(std::max(bytes, mapped_ + std::min(mapped_, largest_step)), least_step), max_journal_bytes);
  if (is_whole_on_disk() && !sealed_) {
    if (extend_file(wanted)) return;
    write_error_ = text("cannot extend {}: {}", path_, errno_text());
  }
  if (!map_over(data_ + mapped_, wanted - mapped_, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) throw std::bad_alloc();
  mapped_ = wanted;
}

void Storage::seal() {
  if (!is_whole_on_disk() || std::exchange(sealed_, true)) return;
  const Descriptor file = reopen();
  if (!file) {
    write_error_ = text("cannot finish {}: {}", path_, errno_text());
    return;
  }
  const uint64_t used = reinterpret_cast<JournalHeader*>(data_)->used;
  const uint64_t kept = round_up(used, sysconf(_SC_PAGESIZE));
  // The kernel swaps the pages under running threads atomically. ThreadSanitizer's mmap would call that a write.
  if (syscall(SYS_mmap, data_, kept, long{PROT_READ | PROT_WRITE}, long{MAP_PRIVATE | MAP_FIXED}, long{file.get()},
              0L) == -1)
    return;
  if (kept < mapped_ && !map_over(data_ + kept, mapped_ - kept, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) return;
  void* frozen = mmap(nullptr, used, PROT_READ, MAP_SHARED, file.get(), 0);
  if (frozen == MAP_FAILED) return;
  const uint64_t seal = seal_of({static_cast<char*>(frozen), used});
  munmap(frozen, used);
  // Neither step is needed to read the file, so neither failure is reported.
  [[maybe_unused]] const bool done = ftruncate(file.get(), static_cast<off_t>(used)) == 0 &&
                                     pwrite(file.get(), &seal, sizeof seal, offsetof(JournalHeader, seal)) > 0;
}

}  // namespace cudawatch
