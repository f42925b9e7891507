#include "shim/blame/dumps.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <future>

#include "core/file.h"
#include "core/topics.h"
#include "shim/platform/background_thread.h"
#include "shim/platform/errors.h"

namespace cudawatch {
namespace {

using namespace std::chrono_literals;

// It goes to our thread alone, and would be ignored anywhere else.
constexpr int lease_signal = SIGURG;

template <class Value>
CUresult set_everywhere(CUcoredumpSettings setting, Value value) {
  size_t size = sizeof value;
  return driver.cuCoredumpSetAttributeGlobal(setting, &value, &size);
}

bool take_lease(int file) {
  const f_owner_ex owner{F_OWNER_TID, static_cast<pid_t>(syscall(SYS_gettid))};
  return fcntl(file, F_SETSIG, lease_signal) == 0 && fcntl(file, F_SETOWN_EX, &owner) == 0 &&
         fcntl(file, F_SETLEASE, F_RDLCK) == 0;
}

// The program may close every descriptor, and the number then come to mean another file.
bool is_still(int file, const struct stat& original, struct stat& now) {
  return fstat(file, &now) == 0 && now.st_dev == original.st_dev && now.st_ino == original.st_ino;
}

bool wait_for_writer(int file, bool leased) {
  struct stat original {
  }, now{};
  if (fstat(file, &original) != 0) return false;
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, lease_signal);
  while (is_still(file, original, now)) {
    if (leased ? fcntl(file, F_GETLEASE) == F_UNLCK : now.st_size > 0) return true;
    if (leased) {
      sigwaitinfo(&signals, nullptr);
    } else {
      // As on some network file systems. This races the driver, but the dump names the kernel either way.
      std::this_thread::sleep_for(5ms);
    }
  }
  return false;
}

}  // namespace

bool Dumps::start_watching(int file) {
  const auto ready = std::make_shared<std::promise<void>>();
  const std::future<void> is_ready = ready->get_future();
  const bool started = start_background_thread([this, file, ready] {
    const bool leased = take_lease(file);
    ready->set_value();
    if (!wait_for_writer(file, leased)) return;
    is_dumping_ = true;
    if (!is_triggered_) faults_.report_dumped();
    fcntl(file, F_SETLEASE, F_UNLCK);
  });
  if (started) is_ready.wait();
  return started;
}

// Empty, or why there will be no dump.
std::string Dumps::enable() {
  if (path_.find('%') != std::string::npos) return "the driver would expand the % in the output folder's name";
  const int file =
      above_standard_streams(open(path_.c_str(), O_RDONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (file < 0) return "its file could not be created: " + std::generic_category().message(errno);
  size_t size = path_.size() + 1;
  CUresult result = CUDA_ERROR_OPERATING_SYSTEM;
  if (start_watching(file)) result = driver.cuCoredumpSetAttributeGlobal(CU_COREDUMP_FILE, path_.data(), &size);
  if (result == CUDA_SUCCESS) {
    result = set_everywhere<unsigned>(CU_COREDUMP_GENERATION_FLAGS, CU_COREDUMP_LIGHTWEIGHT_FLAGS);
    // Drivers older than the flags have a switch for the same.
    if (result != CUDA_SUCCESS) result = set_everywhere(CU_COREDUMP_LIGHTWEIGHT, true);
  }
  if (result == CUDA_SUCCESS) result = set_everywhere(CU_COREDUMP_ENABLE_ON_EXCEPTION, true);
  if (result == CUDA_SUCCESS) return {};
  unlink(path_.c_str());
  return "the driver answered " + error_name(result);
}

// The driver makes the pipe.
void Dumps::enable_trigger() {
  std::string pipe = path_ + ".pipe";
  size_t size = pipe.size() + 1;
  CUresult result = driver.cuCoredumpSetAttributeGlobal(CU_COREDUMP_PIPE, pipe.data(), &size);
  if (result == CUDA_SUCCESS) result = set_everywhere(CU_COREDUMP_ENABLE_USER_TRIGGER, true);
  if (result == CUDA_SUCCESS) {
    pipe_ = std::move(pipe);
  } else {
    findings_.note_coverage(topics::dump,
                            "a hang will not be dumped, because the driver answered " + error_name(result));
  }
}

void Dumps::trigger() {
  if (pipe_.empty()) return;
  is_triggered_ = true;
  const Descriptor pipe(open(pipe_.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
  const bool has_asked = pipe && write_all(pipe.get(), "1\n");
  unlink(pipe_.c_str());
  for (auto waited = 0ms; has_asked && waited < (is_dumping_ ? 60s : 5s); waited += 10ms)
    std::this_thread::sleep_for(10ms);
}

void Dumps::start(const std::string& folder, const std::string& file, bool may_trigger) {
  path_ = folder + "/" + file;
  const std::string problem = folder.empty() ? "there is no output folder" : enable();
  is_on_ = problem.empty();
  if (is_on_ && may_trigger) enable_trigger();
  if (is_on_) return;
  findings_.note_coverage(topics::dump, "--blame dump was turned off, because " + problem,
                          "a fault is blamed from progress marks instead");
}

bool Dumps::forbid_cupti() {
  if (!is_on_) return false;
  findings_.note_coverage(topics::dump_profiler, "the program's profiler was refused CUPTI, as --blame dump needs",
                          "profile without --blame dump");
  return true;
}

void Dumps::await() {
  if (!is_on_) return;
  const auto is_busy = [](const ContextRef& context) {
    return !context->faulted && !context->suspects().launches.empty();
  };
  for (auto waited = 0ms; !is_dumping_ && waited < 5s; waited += 1ms) {
    // A launch whose last store is bad can seem to have finished, shortly before its dump begins.
    if (waited >= 200ms && std::ranges::none_of(registry_.all(), is_busy)) break;
    std::this_thread::sleep_for(1ms);
  }
  // The driver ends the program once the dump is whole.
  if (is_dumping_) std::this_thread::sleep_for(60s);
}

void Dumps::stop() {
  if (is_on_ && !is_dumping_) unlink(path_.c_str());
  if (!pipe_.empty()) unlink(pipe_.c_str());
}

}  // namespace cudawatch
