#pragma once
#include <algorithm>
#include <deque>
#include <numeric>

#include "shim/checks/probe/bounded_wait.h"
#include "shim/checks/probe/per_context.h"
#include "shim/checks/probe/probe_kernel.h"
#include "shim/checks/probe/probing.h"

namespace cudawatch {

// One check's probes in one context. A probe reads some of a launch's buffers on the GPU, in the launch's stream, just
// before and just after it. The host compares the two readings whenever they turn up, so a launch waits only
// when every slot is taken.
//
// Check gives: the kernel's `ptx` and `kernel_name`; the Reading that it writes, whose `ready` is set last; the Subject
// of a probe; and judge(probe, before, after), which is called in order of launch, one at a time.
template <class Check>
class Probes {
 public:
  using Reading = typename Check::Reading;
  static constexpr uint32_t slots = 256;

  struct Probe {
    typename Check::Subject subject;
    Launch launch;
    CUstream stream = nullptr;
    uint32_t slot = 0;
    bool has_after = false;
    bool is_contested = false;  // when it is judged, a probe on another stream has yet to be
  };

  Probes(LiveContext& context, Check& check) : wait_(context), check_(check), free_slots_(slots) {
    std::iota(free_slots_.begin(), free_slots_.end(), 0);
  }

  // Queues the first reading through read(probe, where to write), which may decline by giving nothing. Empty if the
  // device is too far behind.
  template <class Read>
  std::optional<CUresult> begin(const Thread& thread, Probe probe, Read read) {
    const std::optional<uint32_t> slot = take_slot();
    if (!slot) return std::nullopt;
    probe.slot = *slot;
    before(probe).ready = after(probe).ready = 0;
    const std::optional<CUresult> result = read(probe, kernel.on_device(&before(probe)));
    const std::lock_guard lock(mutex_);
    if (result == CUDA_SUCCESS) {
      begun_.emplace(&thread, std::move(probe));
    } else {
      free_slots_.push_back(*slot);
    }
    return result.value_or(CUDA_SUCCESS);
  }

  // Queues the second reading, if this thread has begun a probe.
  template <class Read>
  CUresult end(const Thread& thread, Read read) {
    std::unique_lock lock(mutex_);
    auto begun = begun_.extract(&thread);
    if (!begun) return CUDA_SUCCESS;
    lock.unlock();
    Probe& probe = begun.mapped();
    const std::optional<CUresult> result = read(probe, kernel.on_device(&after(probe)));
    probe.has_after = result == CUDA_SUCCESS;
    lock.lock();
    pending_.push_back(std::move(probe));
    return result.value_or(CUDA_SUCCESS);
  }

  // Call before each launch: if the driver refused this thread's last one, its probe was never ended.
  void tidy(const Thread& thread) {
    end(thread, [](const Probe&, CUdeviceptr) { return std::optional<CUresult>(); });
    const std::lock_guard lock(mutex_);
    for (; !pending_.empty() && is_ready(pending_.front()); pending_.pop_front()) settle(pending_.front());
  }

  // Judges all that is ready, and returns how many probes are not.
  size_t collect() {
    const std::lock_guard lock(mutex_);
    // Newest first: a launch that is found finished then never overtakes one that it waited for.
    std::vector<bool> ready(pending_.size());
    for (size_t i = ready.size(); i-- > 0;) ready[i] = is_ready(pending_[i]);
    for (const bool is_done : ready) {
      if (is_done) {
        settle(pending_.front());
      } else {
        pending_.push_back(std::move(pending_.front()));
      }
      pending_.pop_front();
    }
    return pending_.size();
  }

  // The same, after waiting a while for the rest.
  size_t drain() {
    wait_.until([&] { return collect() == 0; });
    return collect();
  }

  ProbeKernel kernel{Check::ptx, Check::kernel_name, 2 * slots * sizeof(Reading)};

 private:
  Reading& before(const Probe& probe) const { return static_cast<Reading*>(kernel.results())[2 * probe.slot]; }
  Reading& after(const Probe& probe) const { return (&before(probe))[1]; }

  bool is_ready(const Probe& probe) const {
    return __atomic_load_n(&(probe.has_after ? after(probe) : before(probe)).ready, __ATOMIC_ACQUIRE) != 0;
  }

  void settle(Probe& probe) {
    const auto is_elsewhere = [&](const Probe& other) { return other.stream != probe.stream; };
    probe.is_contested = std::ranges::any_of(pending_, is_elsewhere) ||
                         std::ranges::any_of(begun_, [&](const auto& each) { return is_elsewhere(each.second); });
    if (probe.has_after) check_.judge(probe, before(probe), after(probe));
    free_slots_.push_back(probe.slot);
    wait_.note_progress();
  }

  std::optional<uint32_t> take_slot() {
    std::optional<uint32_t> slot;
    const auto try_to_take = [&] {
      const std::lock_guard lock(mutex_);
      if (free_slots_.empty()) return false;
      slot = free_slots_.back();
      free_slots_.pop_back();
      return true;
    };
    if (!try_to_take()) wait_.until([&] { return collect() < slots && try_to_take(); });
    return slot;
  }

  BoundedWait wait_;
  Check& check_;
  std::mutex mutex_;
  std::vector<uint32_t> free_slots_;
  std::map<const Thread*, Probe> begun_;
  std::deque<Probe> pending_;
};

}  // namespace cudawatch
