#include "shim/checks/guard/ipc_users.h"

#include "core/libraries.h"
#include "shim/platform/exports.h"
#include "shim/platform/modules.h"

namespace cudawatch {
namespace {

bool exports_ipc_handles(const dl_phdr_info& module) {
  return !is_ours(extent_of(module).first) && library_of_module(module.dlpi_name) == Library::program &&
         (names_symbol(module, "cudaIpcGetMemHandle") || names_symbol(module, "cuIpcGetMemHandle"));
}

}  // namespace

bool IpcUsers::any() {
  if (found_) return true;
  const uint64_t loads = load_counts().loads;
  if (loads == loads_seen_) return found_;
  for_each_module([&](const dl_phdr_info& module) {
    if (exports_ipc_handles(module)) found_ = true;
    return found_.load();
  });
  loads_seen_ = loads;
  return found_;
}

}  // namespace cudawatch
