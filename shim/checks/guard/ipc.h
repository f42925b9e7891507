#pragma once
// CUDA IPC for guarded buffers, which the driver refuses. A handle of ours names a socket, from which the process that
// opens it gets the memory as a file descriptor.
#include <array>
#include <optional>

#include "core/model/memory.h"
#include "shim/checks/guard/guarded.h"
#include "shim/platform/locked.h"

namespace cudawatch {

bool is_guarded_handle(const CUipcMemHandle& handle);

class Exports {
 public:
  CUresult offer(const Guarded& guarded, CUipcMemHandle& handle);
  void withdraw(const Mapping& mapping);

 private:
  struct Offers {
    uint64_t socket_name = 0;  // 0 until the first offer
    uint64_t last_number = 0;
    std::map<uint64_t, CUmemGenericAllocationHandle> memory;  // by number
  };

  bool listen(Offers& offers);
  void serve(int listener);

  Locked<Offers> offers_;
};

class Imports {
 public:
  explicit Imports(Memory& memory) : memory_(memory) {}

  CUresult open(const CUipcMemHandle& handle, CUdevice device, CUdeviceptr& pointer);

  // Empty if open() did not give this pointer.
  std::optional<CUresult> close(CUdeviceptr pointer);

 private:
  struct Import {
    CUipcMemHandle handle;
    CUdevice device;
    Mapping mapping;
    uint32_t references = 1;
  };
  struct State {
    std::map<CUdevice, Pages> pages;
    std::map<CUdeviceptr, Import> by_pointer;
  };

  Memory& memory_;
  Locked<State> state_;
};

}  // namespace cudawatch
