#pragma once
// What the loaded modules export and need, read from their dynamic sections. dlsym and dlopen would wait for a
// constructor or destructor on another thread, which may be waiting for this one; at exit dlopen even reruns them.
#include <link.h>

#include <string>
#include <vector>

namespace cudawatch {

struct Definition {
  void* address = nullptr;
  std::string soname;
  bool is_dependency = false;  // it is the caller's module, or one that this needs, directly or not
};

// Of a function, in load order, and without our own. `caller` may be null.
std::vector<Definition> definitions_of(const char* name, const void* caller);

// Whether the module imports or exports it.
bool names_symbol(const dl_phdr_info& module, std::string_view name);

}  // namespace cudawatch
