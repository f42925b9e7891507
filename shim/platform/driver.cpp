#include "shim/platform/driver.h"

#include "shim/platform/symbols.h"

namespace cudawatch {

Driver driver;

void find_driver_functions() {
#define X(name) __atomic_store_n(&driver.name.address, driver_symbol(#name), __ATOMIC_RELAXED);
  CUDAWATCH_OWN_CALLS(X)
#undef X
}

}  // namespace cudawatch
