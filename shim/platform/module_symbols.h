#pragma once
#include <string>

namespace cudawatch {

// The symbols of a loaded module, even one loaded privately. This takes the loader's lock.
class ModuleSymbols {
 public:
  // The module then stays loaded, so that its symbols stay valid. An empty path means the global scope.
  explicit ModuleSymbols(const std::string& path);

  template <class Pointer>
  bool find(Pointer& pointer, const char* name) const {
    pointer = reinterpret_cast<Pointer>(address_of(name));
    return pointer != nullptr;
  }

 private:
  void* address_of(const char* name) const;

  void* handle_;
};

}  // namespace cudawatch
