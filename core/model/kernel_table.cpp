#include "core/model/kernel_table.h"

namespace cudawatch {
namespace {

uint64_t key_of(const Context& context, const KernelDescription& kernel) {
  // Generated kernels often share a name.
  uint64_t key = hash_bytes(kernel.symbol, hash_of(context.id, kernel.limits.registers, kernel.limits.static_shared));
  for (const Parameter& parameter : kernel.parameters) key = hash_of(key, parameter.offset, parameter.bytes);
  return key;
}

uint64_t pair_of(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

uint64_t key_of(const Kernel& kernel, const LaunchShape& shape) {
  return hash_of(pair_of(static_cast<uint32_t>(kernel.id), shape.grid.x), pair_of(shape.grid.y, shape.grid.z),
                 pair_of(shape.block.x, shape.block.y), pair_of(shape.block.z, shape.shared_bytes),
                 pair_of(shape.cluster.x, shape.cluster.y),
                 pair_of(shape.cluster.z, static_cast<uint32_t>(shape.style)));
}

}  // namespace

KernelTable::KernelTable(Journal& journal, caps::OnDrop on_drop)
    : journal_(journal),
      on_drop_(std::move(on_drop)),
      configurations_(new ConfigurationRecord*[caps::configurations]) {}

const Kernel& KernelTable::add(Context& context, const KernelDescription& description) {
  const std::lock_guard lock(mutex_);
  const bool full = kernels_.size() >= caps::kernels || name_bytes_ >= caps::kernel_name_bytes;
  if (!full || kernel_index_.contains(key_of(context, description))) return find_or_add(context, description);
  on_drop_("kernel names", kernels_.size());
  return find_or_add(context, {.symbol = "(a kernel past the cap on names)"});
}

const Kernel& KernelTable::find_or_add(Context& context, const KernelDescription& description) {
  const Kernel*& known = kernel_index_[key_of(context, description)];
  if (known != nullptr) return *known;
  KernelRecord* record =
      journal_.add(KernelRecord{.context = context.id, .limits = description.limits}, description.symbol);
  name_bytes_ += description.symbol.size();
  configurations_of_kernel_.push_back(0);
  const std::string_view symbol(reinterpret_cast<const char*>(record + 1), description.symbol.size());
  known = &kernels_.emplace_back(
      Kernel{id_at<KernelId>(kernels_.size()), record, &context, symbol, description.parameters});
  return *known;
}

ConfigurationRecord* KernelTable::configuration(const Kernel& kernel, const LaunchShape& shape, StackId stack) {
  const std::atomic_ref last(kernel.last_configuration);
  ConfigurationRecord* record = last.load(std::memory_order_acquire);
  if (record != nullptr && record->shape == shape) return record;
  record = find_or_add(kernel, shape, stack);
  last.store(record, std::memory_order_release);
  return record;
}

ConfigurationRecord* KernelTable::find_or_add(const Kernel& kernel, const LaunchShape& shape, StackId stack) {
  const uint64_t key = key_of(kernel, shape);
  if (const uint32_t id = recent_configurations_.find(key)) return configurations_[id - 1];

  const std::lock_guard lock(mutex_);
  auto known = configuration_index_.find(key);
  if (known == configuration_index_.end()) {
    uint32_t& of_kernel = configurations_of_kernel_[index_of(kernel.id)];
    const size_t index = configuration_index_.size();
    if (index == caps::configurations) {
      on_drop_("launch configurations", index);
      return nullptr;
    }
    if (of_kernel == caps::configurations_per_kernel) {
      on_drop_("launch configurations of one kernel", of_kernel);
      return nullptr;
    }
    ++of_kernel;
    configurations_[index] = journal_.add(ConfigurationRecord{kernel.id, stack, shape});
    known = configuration_index_.emplace(key, index + 1).first;
  }
  recent_configurations_.insert(key, known->second);
  return configurations_[known->second - 1];
}

void KernelTable::count(const Kernel& kernel, ConfigurationRecord* configuration, bool accepted, uint64_t times) {
  ContextRecord& context = *kernel.context->record;
  add_relaxed(accepted ? context.launches : context.refused_launches, times);
  add_relaxed(accepted ? kernel.record->launches : kernel.record->refused, times);
  if (configuration != nullptr) add_relaxed(accepted ? configuration->launches : configuration->refused, times);
}

void KernelTable::update_limits(const Kernel& kernel, const KernelLimits& limits) {
  const std::lock_guard lock(mutex_);
  if (limits.max_threads != 0) kernel.record->limits = limits;
}

}  // namespace cudawatch
