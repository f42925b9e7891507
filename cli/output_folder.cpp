#include "cli/output_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <random>

#include "core/text.h"

namespace cudawatch {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view planted = "it is another user's symbolic link";

}  // namespace

std::string why_unwritable(const std::string& path) {
  if (is_planted_symlink(path)) return std::string(planted);
  fs::path existing = path;
  std::error_code ignored;
  while (existing.has_relative_path() && !fs::exists(fs::symlink_status(existing, ignored))) {
    existing = existing.parent_path();
  }
  // Only trying tells: access() says yes to root, whatever the file system allows.
  std::string probe = existing / ".cudawatch-XXXXXX";
  if (mkdtemp(probe.data()) == nullptr) return std::strerror(errno);
  rmdir(probe.c_str());
  return {};
}

std::vector<std::string> temporary_parents() {
  std::vector<std::string> parents{"/tmp", "/var/tmp", "/dev/shm"};
  const char* preferred = std::getenv("TMPDIR");
  if (preferred != nullptr && *preferred == '/') parents.emplace(parents.begin(), preferred);
  return parents;
}

std::string make_temporary_folder() {
  for (const std::string& parent : temporary_parents()) {
    std::string path = text("{}/cudawatch-XXXXXX", parent);
    if (mkdtemp(path.data()) != nullptr) return path;
  }
  throw_file_error("/tmp", "make a temporary folder");
}

std::vector<std::string> gate_inputs(const Options& options) {
  std::vector<std::string> inputs;
  for (const std::string& path : {options.baseline, options.suppressions}) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    if (!error) inputs.push_back(real);
  }
  if (const char* outer = std::getenv(run_inputs_variable)) {
    for (const std::string_view path : split(outer, '\n')) inputs.emplace_back(path);
  }
  return inputs;
}

std::string report_name(const std::string& folder, std::string_view extension, const Options& options) {
  const std::vector<std::string> inputs = gate_inputs(options);
  for (std::string stem = "report";; stem += ".new") {
    std::string name = text("{}.{}", stem, extension);
    std::error_code ignored;
    const auto is_it = [&](const std::string& input) {
      return fs::equivalent(fs::path(folder) / name, input, ignored);
    };
    if (std::ranges::none_of(inputs, is_it)) return name;
  }
}

OutputFolder::OutputFolder(std::string path) : path_(std::move(path)) {
  if (is_planted_symlink(path_)) throw FileError(text("{}: {}", path_, planted));
  folder_ = Descriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder_) throw_file_error(path_, "open it");
}

void OutputFolder::lock() const {
  // Where the file system has no locks, replace() still keeps each file whole.
  while (flock(folder_.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
}

void OutputFolder::replace(const std::string& name, std::string_view content, std::optional<timespec> as_of) const {
  const std::string draft = text(".{}.{:08x}", name, std::random_device()());
  const Descriptor file(openat(folder_.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) throw_file_error(text("{}/{}", path_, name), "create it");
  const bool written = write_all(file.get(), content);
  if (written && as_of) futimens(file.get(), std::array{*as_of, *as_of}.data());
  if (written && renameat(folder_.get(), draft.c_str(), folder_.get(), name.c_str()) == 0) return;
  const int cause = errno;
  unlinkat(folder_.get(), draft.c_str(), 0);
  errno = cause;
  throw_file_error(text("{}/{}", path_, name), "write it");
}

bool OutputFolder::modified_between(const std::string& name, const timespec& start, const timespec& end) const {
  const auto ordered = [](const timespec& time) { return std::pair(time.tv_sec, time.tv_nsec); };
  struct stat status {};
  return fstatat(folder_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         ordered(start) < ordered(status.st_mtim) && ordered(status.st_mtim) < ordered(end);
}

}  // namespace cudawatch
