#include "shim/platform/modules.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <exception>
#include <span>

#include "core/journal/format.h"
#include "core/process.h"

// The linker defines these for each module.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];

namespace cudawatch {
namespace {

std::atomic<uint64_t> unloads = 0;

std::string build_id_in(const char* notes, size_t size, size_t alignment) {
  ElfW(Nhdr) note{};
  for (size_t at = 0; at + sizeof note <= size;) {
    std::memcpy(&note, notes + at, sizeof note);
    const size_t body = round_up(at + sizeof note + note.n_namesz, alignment);
    if (body + note.n_descsz > size) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && std::memcmp(notes + at + sizeof note, "GNU", 4) == 0) {
      std::string digits;
      for (const char byte : std::span(notes + body, note.n_descsz)) digits += text("{:02x}", uint8_t(byte));
      return digits;
    }
    at = round_up(body + note.n_descsz, alignment);
  }
  return {};
}

pthread_rwlock_t forking = PTHREAD_RWLOCK_INITIALIZER;
std::atomic<bool> fork_holds_lock = false;

// Not for long, since the forking thread may hold what the other is waiting for.
void before_fork() {
  timespec deadline{};
  clock_gettime(CLOCK_REALTIME, &deadline);
  ++deadline.tv_sec;
  if (pthread_rwlock_timedwrlock(&forking, &deadline) == 0) fork_holds_lock = true;
}

void after_fork_in_parent() {
  if (fork_holds_lock.exchange(false)) pthread_rwlock_unlock(&forking);
}

void after_fork_in_child() {
  fork_holds_lock = false;
  pthread_rwlock_init(&forking, nullptr);
}

[[gnu::constructor]] void hold_forks_back() { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); }

}  // namespace

NoFork::NoFork() : held_(pthread_rwlock_rdlock(&forking) == 0) {}

NoFork::~NoFork() {
  if (held_) pthread_rwlock_unlock(&forking);
}

void for_each_module(const std::function<bool(const dl_phdr_info&)>& visit) {
  const NoFork no_fork;
  // Our private unwinder aborts if it meets one of glibc's frames that has a cleanup.
  std::exception_ptr failure;
  auto visitor = [&](const dl_phdr_info& module) noexcept {
    try {
      return visit(module);
    } catch (...) {
      failure = std::current_exception();
      return true;
    }
  };
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* data) -> int { return (*static_cast<decltype(&visitor)>(data))(*module); },
      &visitor);
  if (failure) std::rethrow_exception(failure);
}

std::pair<uintptr_t, uintptr_t> extent_of(const dl_phdr_info& module) {
  uintptr_t begin = UINTPTR_MAX, end = 0;
  for (const auto& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    begin = std::min<uintptr_t>(begin, module.dlpi_addr + segment.p_vaddr);
    end = std::max<uintptr_t>(end, module.dlpi_addr + segment.p_vaddr + segment.p_memsz);
  }
  return {std::min(begin, end), end};
}

std::string LoadedModule::absolute_path() const {
  if (name.starts_with('/')) return name;
  // The program may have changed directory since the module was loaded, but the kernel still knows the file.
  const std::string maps = read_proc(getpid(), "maps");
  for (const std::string_view line : split(maps, '\n')) {
    uintptr_t start = 0;
    std::from_chars(line.data(), line.data() + line.size(), start, 16);
    const size_t slash = line.find('/');
    if (start >= begin / 4096 * 4096 && start < end && slash != line.npos) return std::string(line.substr(slash));
  }
  return name;
}

std::optional<LoadedModule> module_at(uintptr_t address) {
  std::optional<LoadedModule> found;
  for_each_module([&](const dl_phdr_info& info) {
    const auto [begin, end] = extent_of(info);
    if (address < begin || address >= end) return false;
    LoadedModule& module = found.emplace(LoadedModule{begin, end, info.dlpi_addr});
    if (info.dlpi_name != nullptr) module.name = info.dlpi_name;
    for (const auto& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
      if (segment.p_type != PT_NOTE || !module.build_id.empty()) continue;
      module.build_id = build_id_in(reinterpret_cast<const char*>(info.dlpi_addr + segment.p_vaddr), segment.p_memsz,
                                    segment.p_align == 8 ? 8 : 4);
    }
    return true;
  });
  return found;
}

std::vector<std::string> modules_named(std::string_view prefix) {
  std::vector<std::string> paths;
  for_each_module([&](const dl_phdr_info& info) {
    const std::string_view path = info.dlpi_name != nullptr ? info.dlpi_name : "";
    if (base_name(path).starts_with(prefix)) paths.emplace_back(path);
    return false;
  });
  return paths;
}

bool is_ours(uintptr_t address) {
  return address >= reinterpret_cast<uintptr_t>(__ehdr_start) && address < reinterpret_cast<uintptr_t>(_end);
}

std::string own_path() {
  const std::optional<LoadedModule> module = module_at(reinterpret_cast<uintptr_t>(__ehdr_start));
  return module ? module->absolute_path() : std::string();
}

LoadCounts load_counts() {
  LoadCounts counts;
  for_each_module([&](const dl_phdr_info& info) {
    counts = {info.dlpi_adds, info.dlpi_subs};
    return true;
  });
  return counts;
}

uint64_t unload_epoch() { return unloads.load(std::memory_order_relaxed); }

void note_dlclose() { unloads.store(load_counts().unloads, std::memory_order_relaxed); }

bool is_readable(uint64_t address) {
  if (address < 4096) return false;
  // The kernel reads the signal set before it rejects the first argument, so this changes nothing and cannot crash.
  const int saved = errno;
  const bool readable = syscall(SYS_rt_sigprocmask, ~0, address / 8 * 8, nullptr, 8) != 0 && errno != EFAULT;
  errno = saved;
  return readable;
}

}  // namespace cudawatch
