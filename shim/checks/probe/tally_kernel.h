#pragma once
#include <span>
#include <vector>

#include "shim/checks/probe/probe_kernel.h"
#include "shim/checks/probe/tally.h"

namespace cudawatch {

// A kernel of ours that writes a Tally for each range that it is given, and the slots for those. One thread at a time
// may take or give back slots.
template <class Job>
class TallyKernel : public ProbeKernel {
 public:
  using Range = typename decltype(Job::ranges)::value_type;

  TallyKernel(const char* name, const char* body)
      : ProbeKernel(tally::module_of(name, sizeof(Job), sizeof(Range), body), name,
                    tally::slots * sizeof(tally::Tally)) {}

  size_t free_slots() const { return tally::slots - used_ + returned_.size(); }

  uint32_t take_slot() {
    if (returned_.empty()) return used_++;
    const uint32_t slot = returned_.back();
    returned_.pop_back();
    return slot;
  }

  // No kernel may be about to write to it.
  void give_back(uint32_t slot) {
    clear(slot);
    returned_.push_back(slot);
  }

  void clear(uint32_t slot) { __atomic_store_n(&at(slot).ready, 0, __ATOMIC_RELEASE); }
  bool is_ready(uint32_t slot) const { return __atomic_load_n(&at(slot).ready, __ATOMIC_ACQUIRE) != 0; }
  tally::Tally& at(uint32_t slot) const { return static_cast<tally::Tally*>(results())[slot]; }

  // In as many launches as it takes. Each range comes with the count of its own blocks in `end_block`.
  CUresult read(CUstream stream, std::span<const Range> ranges) const {
    while (!ranges.empty()) {
      Job job{.results = on_device(results())};
      uint32_t blocks = 0;
      const size_t count = std::min(ranges.size(), job.ranges.size());
      for (size_t i = 0; i < count; ++i) {
        job.ranges[i] = ranges[i];
        job.ranges[i].end_block = blocks += ranges[i].end_block;
      }
      if (const CUresult failure = launch(stream, blocks, tally::threads, &job)) return failure;
      ranges = ranges.subspan(count);
    }
    return CUDA_SUCCESS;
  }

 private:
  uint32_t used_ = 0;
  std::vector<uint32_t> returned_;
};

}  // namespace cudawatch
