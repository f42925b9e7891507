#pragma once
#include <deque>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/model/context.h"
#include "core/model/id_cache.h"

namespace cudawatch {

struct Parameter {
  uint32_t offset = 0;
  uint32_t bytes = 0;
};

struct KernelDescription {
  std::string symbol;
  KernelLimits limits;
  std::vector<Parameter> parameters;
};

// Lives as long as the model, and only its last field changes.
struct Kernel {
  KernelId id = KernelId::none;
  KernelRecord* record = nullptr;
  Context* context = nullptr;
  std::string_view symbol;  // in the journal
  std::vector<Parameter> parameters;
  mutable ConfigurationRecord* last_configuration = nullptr;
};

class KernelTable {
 public:
  KernelTable(Journal& journal, caps::OnDrop on_drop);

  const Kernel& add(Context& context, const KernelDescription& description);

  // Takes no lock for a configuration it has seen. Null past the cap.
  ConfigurationRecord* configuration(const Kernel& kernel, const LaunchShape& shape, StackId stack);

  // Has the counters fetched while the driver launches the kernel.
  static void prepare_to_count(const Kernel& kernel) {
    __builtin_prefetch(&kernel.record->launches, 1);
    if (const ConfigurationRecord* last = std::atomic_ref(kernel.last_configuration).load(std::memory_order_relaxed)) {
      __builtin_prefetch(&last->shape);
      __builtin_prefetch(&last->launches, 1);
    }
  }

  // Counts in the configuration, the kernel and the context.
  static void count(const Kernel& kernel, ConfigurationRecord* configuration, bool accepted, uint64_t times = 1);

  void update_limits(const Kernel& kernel, const KernelLimits& limits);

 private:
  const Kernel& find_or_add(Context& context, const KernelDescription& description);
  ConfigurationRecord* find_or_add(const Kernel& kernel, const LaunchShape& shape, StackId stack);

  Journal& journal_;
  caps::OnDrop on_drop_;
  std::mutex mutex_;
  std::deque<Kernel> kernels_;
  std::unordered_map<uint64_t, const Kernel*> kernel_index_;
  size_t name_bytes_ = 0;

  IdCache recent_configurations_;
  std::unordered_map<uint64_t, uint32_t> configuration_index_;
  std::unique_ptr<ConfigurationRecord*[]> configurations_;  // never moves, since it is read without the lock
  std::vector<uint32_t> configurations_of_kernel_;
};

}  // namespace cudawatch
