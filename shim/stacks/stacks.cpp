#include "shim/stacks/stacks.h"

#include "core/topics.h"
#include "shim/platform/modules.h"
#include "shim/stacks/octave_stack.h"
#include "shim/stacks/unwinder.h"

namespace cudawatch {
namespace {

// IdCache keeps 0 for a miss.
constexpr uint32_t dropped = 4 * caps::stacks;

}  // namespace

[[gnu::always_inline]] inline StackId Stacks::find(Thread& thread, StackUse use, uint64_t* layer) {
  const uint64_t native = thread.get<Unwinder>().key(unload_epoch());
  const auto key = [&] { return mix(native, hosts::stack_key(layer) ^ hosts::octave_key(native)); };
  if (const uint32_t known = recent_.find(key())) {
    return known == dropped ? StackId::none : static_cast<StackId>(known);
  }
  look_for_hosts();
  const StackId id = add(frames(), use);
  if (layer != nullptr) *layer = 0;
  recent_.insert(key(), id == StackId::none ? dropped : static_cast<uint32_t>(id));
  return id;
}

StackId Stacks::current(Thread& thread) { return find(thread, StackUse::call, nullptr); }

StackId Stacks::of_tensor(Thread& thread, uint64_t& layer) { return find(thread, StackUse::tensor, &layer); }

void Stacks::look_for_hosts() {
  const uint64_t loads = load_counts().loads;
  if (loads_seen_.load() == loads) return;
  const NoFork no_fork;
  std::string trouble = hosts::discover();
  loads_seen_ = loads;
  if (!trouble.empty() && !told_of_host_.exchange(true))
    model_.findings.note_coverage(topics::host_frames, std::move(trouble));
}

std::vector<hosts::MergedFrame> Stacks::frames() {
  const NoFork no_fork;
  std::vector<NativeFrame> native = native_frames();
  std::erase_if(native, [](const NativeFrame& frame) { return is_ours(frame.return_address); });
  return hosts::merge_frames(native);
}

StackId Stacks::add(const std::vector<hosts::MergedFrame>& frames, StackUse use) {
  {
    const uint64_t unloads = load_counts().unloads;
    const std::lock_guard lock(mutex_);
    if (std::exchange(unloads_seen_, unloads) != unloads) modules_.clear();
  }
  Stack stack;
  stack.reserve(frames.size());
  for (const hosts::MergedFrame& frame : frames) {
    if (const auto* host = std::get_if<HostFrame>(&frame)) {
      if (const HostFrameId id = model_.stacks.add(*host); id != HostFrameId::none) stack.push_back({.host = id});
      continue;
    }
    uintptr_t load_bias = 0;
    const uintptr_t address = std::get<uintptr_t>(frame);
    const ModuleId module = module_id(address, load_bias);
    stack.push_back({.module = module, .address = address - load_bias});
  }
  return model_.stacks.add(stack, use);
}

ModuleId Stacks::module_id(uintptr_t address, uintptr_t& load_bias) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = modules_.upper_bound(address); known != modules_.end() && known->second.begin <= address) {
      load_bias = known->second.load_bias;
      return known->second.id;
    }
  }
  const std::optional<LoadedModule> module = module_at(address);
  if (!module) return ModuleId::none;
  const ModuleId id = model_.stacks.add(Module{module->absolute_path(), module->build_id});
  load_bias = module->load_bias;
  const std::lock_guard lock(mutex_);
  modules_[module->end] = {module->begin, load_bias, id};
  return id;
}

}  // namespace cudawatch
