// dlsym, dlopen and dlclose. The first two answer according to their caller, so they are left by a jump.
#include <dlfcn.h>

#include "shim/intercept/arch.h"
#include "shim/intercept/driver_wrappers.h"
#include "shim/intercept/runtime_wrappers.h"
#include "shim/intercept/sources.h"
#include "shim/platform/modules.h"
#include "shim/platform/symbols.h"
#include "shim/platform/thread.h"

// A sanitizer's runtime calls these hooks before it can check anything.
#define CUDAWATCH_HOOK extern "C" __attribute__((used, no_sanitize("address", "thread", "undefined")))

namespace cudawatch {
namespace {

int refuse_cupti() { return cupti_taken; }

[[gnu::noinline]] Decision look_up_cuda_symbol(void* handle, const char* name, const void* caller) noexcept {
  const Decision pass_on{nullptr, reinterpret_cast<void*>(real_dlsym())};
  if (ReentryGuard::is_held()) return pass_on;
  const Row* row = row_named(name);
  const std::string_view library = library_of_wrapper(name);
  if (row == nullptr && library.empty()) return pass_on;

  // Only the program itself comes before us.
  if (handle == RTLD_NEXT) {
    const std::optional<LoadedModule> module = module_at(reinterpret_cast<uintptr_t>(caller));
    if (!module || !module->name.empty()) return pass_on;
    handle = RTLD_DEFAULT;
  }
  void* found = real_dlsym()(handle, name);
  if (found == nullptr) return pass_on;
  if (is_ours(reinterpret_cast<uintptr_t>(found))) {
    // A program that asks whether CUDA is there must not be told so by our wrappers. The last lookup sets dlerror.
    return is_visible_to(name, handle == RTLD_DEFAULT ? caller : nullptr)
               ? pass_on
               : Decision{real_dlsym()(RTLD_NEXT, name), nullptr};
  }
  if (library == cupti_library && !hand_over_cupti()) return {reinterpret_cast<void*>(&refuse_cupti), nullptr};
  if (row == nullptr) return pass_on;
  void* wrapper = wrapper_for(found);
  return wrapper != nullptr ? Decision{wrapper, nullptr} : pass_on;
}

}  // namespace

CUDAWATCH_HOOK Decision cudawatch_on_dlsym(void* handle, const char* name, const void* caller) {
  const char* rest = name != nullptr && name[0] == '_' && name[1] == '_' ? name + 2 : name;
  if (rest != nullptr && rest[0] == 'c' && rest[1] == 'u') return look_up_cuda_symbol(handle, name, caller);
  return {nullptr, reinterpret_cast<void*>(real_dlsym())};
}
CUDAWATCH_EXPORT_HOOKED(dlsym, cudawatch_on_dlsym);

CUDAWATCH_HOOK Decision cudawatch_on_dlopen(const char*, int flags) {
  static void* next = nullptr;
  if ((flags & RTLD_DEEPBIND) != 0) expect_bypass();
  return {nullptr, next_function(next, "dlopen")};
}
CUDAWATCH_EXPORT_HOOKED(dlopen, cudawatch_on_dlopen);

CUDAWATCH_HOOK int cudawatch_dlclose(void* handle) {
  static void* next = nullptr;
  const int result = reinterpret_cast<int (*)(void*)>(next_function(next, "dlclose"))(handle);
  note_dlclose();
  return result;
}
CUDAWATCH_EXPORT_AS(dlclose, &cudawatch_dlclose);

}  // namespace cudawatch
