#pragma once
#include <array>
#include <deque>
#include <mutex>

#include "core/model/caps.h"
#include "core/model/timeline.h"

namespace cudawatch {

// Where a context's figures are counted. It outlives the context, as pools and virtual memory do. Apart from the
// launch counters and `tensors`, Memory's lock guards it.
struct Context {
  ContextId id = ContextId::none;
  ContextRecord* record = nullptr;

  std::array<uint64_t, owner_slots> live_by_owner{};
  uint64_t managed_bytes = 0;
  bool has_allocated = false;
  Timeline timeline{/*of_tensors=*/false};
  std::array<BlockMapRecord*, 2> block_maps{};  // by Moment
  uint64_t mapped_peak_bytes = 0;
  uint64_t changes_since_map = 0;

  struct {
    std::array<uint64_t, owner_slots> live_by_pool{};
    Timeline timeline{/*of_tensors=*/true};
    uint64_t sampled_bytes = 0;
  } tensors;
};

class ContextTable {
 public:
  ContextTable(Journal& journal, caps::OnDrop on_drop) : journal_(journal), on_drop_(std::move(on_drop)) {}

  // Past the cap, a device's further contexts share one record.
  Context& open(const ContextRecord& description);

  // The first context of a device, which stands for the device where there is no context.
  Context* first_on(int device);

 private:
  Journal& journal_;
  caps::OnDrop on_drop_;
  std::mutex mutex_;
  std::deque<Context> contexts_;
};

}  // namespace cudawatch
