#include "shim/platform/symbols.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>

#include "shim/platform/exports.h"
#include "shim/platform/modules.h"

namespace cudawatch {
namespace {

// Never ours, and leaves no error behind for the program to find.
void* quiet_lookup(void* handle, const char* name) {
  void* found = real_dlsym()(handle, name);
  if (found == nullptr) dlerror();
  return is_ours(reinterpret_cast<uintptr_t>(found)) ? nullptr : found;
}

// "12" for "libcudart.so.12", and for a renamed copy such as "libcudart-1f2e.so.12.8.90".
std::string_view major_version_of(std::string_view soname) {
  const size_t at = soname.find(".so.");
  if (at == soname.npos) return {};
  soname.remove_prefix(at + 4);
  return soname.substr(0, soname.find('.'));
}

}  // namespace

// A sanitizer's runtime calls dlsym before it can check anything.
__attribute__((no_sanitize("address", "thread", "undefined"))) Dlsym real_dlsym() {
  static void* cached = nullptr;
  void* found = __atomic_load_n(&cached, __ATOMIC_RELAXED);
  if (found == nullptr) {
    // Each processor has its own first version, and glibc keeps it for ever.
    found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    if (found == nullptr) found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    __atomic_store_n(&cached, found, __ATOMIC_RELAXED);
  }
  return reinterpret_cast<Dlsym>(found);
}

__attribute__((no_sanitize("address", "thread", "undefined"))) void* next_function(void*& cached, const char* name) {
  void* found = __atomic_load_n(&cached, __ATOMIC_RELAXED);
  if (found == nullptr) __atomic_store_n(&cached, found = real_dlsym()(RTLD_NEXT, name), __ATOMIC_RELAXED);
  return found;
}

void* driver_symbol(const char* name) {
  // The handle is never closed, so the driver stays where it is.
  static std::atomic<void*> library = nullptr;
  if (library == nullptr) library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) dlerror();
  return library != nullptr ? quiet_lookup(library, name) : nullptr;
}

void* next_symbol(const char* name, std::string_view library, const void* caller) {
  const std::vector<Definition> all = definitions_of(name, caller);
  if (all.size() <= 1) return all.empty() ? nullptr : all.front().address;
  const auto first = [&](auto test) {
    const auto found = std::find_if(all.begin(), all.end(), test);
    return found != all.end() ? &*found : nullptr;
  };
  // Only the loader knows which of them are global.
  void* next = quiet_lookup(RTLD_NEXT, name);
  const Definition* global = first([&](const Definition& each) { return each.address == next; });
  const Definition* own = first([](const Definition& each) { return each.is_dependency; });
  // Symbol versions keep a caller from binding to another major version of the library.
  const bool other_version = global != nullptr && own != nullptr && global->soname.starts_with(library) &&
                             own->soname.starts_with(library) &&
                             major_version_of(global->soname) != major_version_of(own->soname);
  if (next != nullptr && !other_version) return next;
  // A tail call hides the caller.
  if (own == nullptr) own = first([&](const Definition& each) { return each.soname.starts_with(library); });
  return (own != nullptr ? *own : all.front()).address;
}

bool is_visible_to(const char* name, const void* caller) {
  if (quiet_lookup(RTLD_NEXT, name) != nullptr) return true;
  const std::vector<Definition> all = definitions_of(name, caller);
  return std::any_of(all.begin(), all.end(), [](const Definition& each) { return each.is_dependency; });
}

}  // namespace cudawatch
