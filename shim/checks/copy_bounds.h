#pragma once
#include "shim/checks/use_after_free.h"
#include "shim/track/allocations.h"

namespace cudawatch {

// Copies and memsets that run past their buffer, or use a freed one.
class CopyBounds {
 public:
  // `guards` may be null.
  CopyBounds(const Memory& memory, Locked<LastFailure>& last_failure, UseAfterFree& freed, const Guards* guards)
      : memory_(memory), last_failure_(last_failure), freed_(freed), guards_(guards) {}

  void before(Call& call, const event::Copy& copy);
  void after(Call& call, const event::Copy& copy);
  void before(Call& call, const event::CopyBatch& batch) {
    for (const event::Copy& copy : batch.copies) before(call, copy);
  }
  void after(Call& call, const event::CopyBatch& batch) {
    for (const event::Copy& copy : batch.copies) after(call, copy);
  }

 private:
  std::optional<Buffer> overrun_buffer(const event::Range& range, bool refused) const;
  std::optional<Buffer> stale_buffer(const event::Range& range, bool refused) const;
  void examine(Call& call, std::string_view role, const event::Range& range, CUstream stream);

  const Memory& memory_;
  Locked<LastFailure>& last_failure_;
  UseAfterFree& freed_;
  const Guards* guards_;
};

}  // namespace cudawatch
