#include "shim/platform/module_symbols.h"

#include <dlfcn.h>

namespace cudawatch {

ModuleSymbols::ModuleSymbols(const std::string& path)
    : handle_(dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {}

void* ModuleSymbols::address_of(const char* name) const {
  void* address = handle_ ? dlsym(handle_, name) : nullptr;
  if (!address) dlerror();  // the program must not take our failure for its own
  return address;
}

}  // namespace cudawatch
