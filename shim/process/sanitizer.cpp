// AddressSanitizer's shared runtime refuses to start behind a preloaded library, unless its options say otherwise. It
// asks for them before any constructor has run, and before the string functions, which it wraps, can be called.
#include <dlfcn.h>

#include "shim/platform/symbols.h"

// Stands in for the next definition, which is a library's or the runtime's empty one.
extern "C" __attribute__((visibility("default"), no_sanitize("address", "thread", "undefined"))) const char*
__asan_default_options() {
  static char options[4096] = "verify_asan_link_order=0:";
  constexpr unsigned ours = sizeof "verify_asan_link_order=0:" - 1;
  const auto next = reinterpret_cast<const char* (*)()>(cudawatch::real_dlsym()(RTLD_NEXT, "__asan_default_options"));
  const char* theirs = next != nullptr ? next() : nullptr;
  if (theirs == nullptr) return options;
  for (unsigned i = 0; ours + i < sizeof options; ++i) {
    options[ours + i] = theirs[i];
    if (theirs[i] == '\0') return options;
  }
  return theirs;
}
