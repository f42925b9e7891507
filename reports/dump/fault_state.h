#pragma once
#include <optional>
#include <vector>

#include "core/journal/records.h"
#include "reports/dump/elf_view.h"
#include "reports/dump/fault_kind.h"

namespace cudawatch {

struct GridSize {
  Dim3 grid;
  Dim3 block;
};

struct FaultThread {
  Dim3 block;
  Dim3 thread;
  bool exact = false;  // otherwise it is some thread of this one's warp
};

// What a dump's tables say, in addresses. A warp runs on after a bad store; if it left, only `pc` remains of it.
struct FaultState {
  DeviceException exception = DeviceException::none;
  uint64_t pc = 0;
  std::optional<FaultThread> thread;
  std::vector<uint64_t> stack;  // the instruction where the thread stopped, then each call that led there
  uint64_t entry_pc = 0;
  std::optional<GridSize> size;
};

// The dump says what kind of fault it was, but not where.
class UnplacedFault : public DumpError {
 public:
  UnplacedFault(const std::string& sentence, DeviceException its_kind) : DumpError(sentence), exception(its_kind) {}

  DeviceException exception;
};

// Empty if the dump records no fault. Throws DumpError.
std::optional<FaultState> fault_state_of(const ElfView& dump);

struct StandingWarps {
  FaultState state;  // of one of them
  uint64_t count = 0;
};

// Where the warps stand in a dump that was asked for: the `most` commonest instructions, commonest first.
std::vector<StandingWarps> standing_warps_of(const ElfView& dump, size_t most);

}  // namespace cudawatch
