#pragma once
// The process's loaded modules and memory. Nothing here waits for a dlopen in progress.
#include <link.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace cudawatch {

struct LoadedModule {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  uintptr_t load_bias = 0;
  std::string name;  // as the loader has it: empty for the program, and perhaps relative
  std::string build_id;

  std::string absolute_path() const;
};

// While one exists a fork waits. Listing modules or unwinding takes a lock that glibc would leave held in the child.
class NoFork {
 public:
  NoFork();
  ~NoFork();
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;

 private:
  bool held_;
};

// Stops when `visit` returns true.
void for_each_module(const std::function<bool(const dl_phdr_info&)>& visit);
std::pair<uintptr_t, uintptr_t> extent_of(const dl_phdr_info& module);

std::optional<LoadedModule> module_at(uintptr_t address);

// The paths of the modules whose file name starts with `prefix`.
std::vector<std::string> modules_named(std::string_view prefix);

bool is_ours(uintptr_t address);
std::string own_path();

struct LoadCounts {
  uint64_t loads = 0;
  uint64_t unloads = 0;
};
LoadCounts load_counts();

// LoadCounts::unloads as of the last dlclose, without the loader's lock.
uint64_t unload_epoch();
void note_dlclose();

bool is_readable(uint64_t address);

}  // namespace cudawatch
