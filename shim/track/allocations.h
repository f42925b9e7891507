#pragma once
#include "core/rules/kernel_fault.h"
#include "shim/track/captures.h"
#include "shim/track/contexts.h"
#include "shim/track/pools.h"

namespace cudawatch {

// The driver's block that holds a new allocation; both figures are 0 if it will not say.
struct Block {
  uint64_t id = 0;
  uint64_t bytes = 0;
};
Block block_of(uint64_t address, uint64_t bytes);

// The latest allocation that failed, unless a retry has succeeded. Its null pointer may be behind later errors.
struct LastFailure {
  std::optional<rules::FailedAllocation> allocation;
  FindingLog::Handle finding = nullptr;
};

// Enters allocations and handles in the model. A free is entered before the driver sees it, so that no other thread can
// be given the address first.
class Allocations {
 public:
  Allocations(Model& model, Captures& captures, Contexts& contexts, Pools& pools)
      : memory_(model.memory), captures_(captures), contexts_(contexts), pools_(pools) {}

  void before(Call& call, event::Allocate& allocate);
  void after(Call& call, event::Allocate& allocate);
  void after(Call& call, const event::AnnounceFree& announce);
  void before(Call& call, event::Free& free);
  void after(Call& call, const event::Free& free);
  void after(Call& call, const event::RuntimeFailure& failure);

  void after(Call& call, const event::Map& map);
  void after(Call& call, const event::Unmap& unmap);

  void after(Call& call, const event::CreateHandle& create);
  void after(Call& call, const event::LoadLibrary& load);
  void after(Call& call, const event::RetainHandle& retain);
  // The driver refuses only a handle that is bad, or in a dead context.
  void before(Call&, const event::ReleaseHandle& release) { memory_.release_handle(release.handle); }
  void on(const event::ContextClosed& closed);

  Locked<LastFailure> last_failure;

 private:
  bool is_tracked(const event::Free& free) const;
  std::optional<AllocationRecord> release(Call& call, const event::Free& free);
  Block find_block(Call& call, const NewAllocation& made);
  void count(Call& call, event::Allocate& allocate);

  Memory& memory_;
  Captures& captures_;
  Contexts& contexts_;
  Pools& pools_;
};

}  // namespace cudawatch
