#include "shim/platform/environment.h"

#include <unistd.h>

#include <cstdlib>
#include <list>
#include <vector>

#include "core/text.h"
#include "shim/platform/locked.h"
#include "shim/platform/modules.h"

namespace cudawatch {

// setenv may free the array that another thread is reading, so this leaves the old one be.
void add_to_environment(const char* name, std::string_view value) {
  struct Copy {
    std::string added;
    std::vector<char*> entries;
  };
  const NoFork no_fork;
  static auto* const all = new Locked<std::list<Copy>>;
  const auto copies = all->lock();
  if (std::getenv(name) != nullptr) return;
  Copy& copy = copies->emplace_back(Copy{text("{}={}", name, value)});
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) copy.entries.push_back(*each);
  copy.entries.insert(copy.entries.end(), {copy.added.data(), nullptr});
  environ = copy.entries.data();
}

}  // namespace cudawatch
