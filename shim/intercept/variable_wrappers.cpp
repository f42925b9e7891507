// setenv, putenv and unsetenv, through which pytest and scripts say what they are running.
#include <cstdlib>
#include <string_view>

#include "shim/intercept/arch.h"
#include "shim/intercept/nvtx_hooks.h"
#include "shim/platform/symbols.h"
#include "shim/stacks/scopes.h"

namespace cudawatch {
namespace {

void *next_setenv = nullptr, *next_putenv = nullptr, *next_unsetenv = nullptr;

// Now, so that no later call has to wait for the loader's lock.
[[gnu::constructor]] void find_variable_functions() {
  next_function(next_setenv, "setenv");
  next_function(next_putenv, "putenv");
  next_function(next_unsetenv, "unsetenv");
}

// `entry` is a name, perhaps with a value.
int note_change(int result, const char* entry) {
  if (result != 0) return result;
  const std::string_view words = entry;
  if (is_scope_variable(words.substr(0, words.find('=')))) read_scope_variables();
  return result;
}

}  // namespace

extern "C" [[gnu::used]] int cudawatch_setenv(const char* name, const char* value, int overwrite) {
  const auto next = reinterpret_cast<int (*)(const char*, const char*, int)>(next_function(next_setenv, "setenv"));
  return note_change(next(name, value, overwrite != 0 || is_our_offer_to_nvtx(name) ? 1 : 0), name);
}
CUDAWATCH_EXPORT_AS(setenv, &cudawatch_setenv);

extern "C" [[gnu::used]] int cudawatch_putenv(char* entry) {
  return note_change(reinterpret_cast<int (*)(char*)>(next_function(next_putenv, "putenv"))(entry), entry);
}
CUDAWATCH_EXPORT_AS(putenv, &cudawatch_putenv);

extern "C" [[gnu::used]] int cudawatch_unsetenv(const char* name) {
  return note_change(reinterpret_cast<int (*)(const char*)>(next_function(next_unsetenv, "unsetenv"))(name), name);
}
CUDAWATCH_EXPORT_AS(unsetenv, &cudawatch_unsetenv);

}  // namespace cudawatch
