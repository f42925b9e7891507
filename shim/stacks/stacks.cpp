#include "shim/stacks/stacks.h"

#include "core/topics.h"
#include "shim/platform/modules.h"
#include "shim/stacks/octave_runtime.h"
#include "shim/stacks/octave_stack.h"
#include "shim/stacks/unwinder.h"

namespace cudawatch {
namespace {

// IdCache keeps 0 for a miss.
constexpr uint32_t dropped = 4 * caps::stacks;
constexpr uint32_t needs_whole_key = dropped + 1;

// Python's frames stand for the native ones beyond them, which are most of a model's stack. That holds unless some of
// those are the user's, as where Python is embedded. So that such a caller cannot hide behind an earlier stack without
// one, the depth counts too: within its page, since that is the same on every thread.
uint64_t short_key(Thread& thread, const void* frame, const hosts::StackKey& host) {
  const uint64_t native = thread.get<Unwinder>().key(unload_epoch(), reinterpret_cast<uintptr_t>(frame), host.anchor);
  return mix(native + host.anchor % Unwinder::page_bytes, host.frames);
}

uint64_t whole_key(Thread& thread, const void* frame, const hosts::StackKey& host) {
  const uint64_t native = thread.get<Unwinder>().key(unload_epoch(), reinterpret_cast<uintptr_t>(frame));
  return mix(native, host.frames ^ (hosts::Octave::loaded() != nullptr ? hosts::octave_key(native) : 0));
}

bool has_short_key(const hosts::StackKey& host) { return host.anchor != 0 && hosts::Octave::loaded() == nullptr; }

}  // namespace

[[gnu::always_inline]] inline StackId Stacks::find(Thread& thread, const void* frame, StackUse use, uint64_t& layer) {
  const hosts::StackKey host = hosts::stack_key();
  layer = host.layer;
  uint32_t known = has_short_key(host) ? recent_.find(short_key(thread, frame, host)) : needs_whole_key;
  if (known == needs_whole_key) known = recent_.find(whole_key(thread, frame, host));
  if (known == 0) return learn(thread, frame, use, layer);
  return known == dropped ? StackId::none : static_cast<StackId>(known);
}

[[gnu::cold]] StackId Stacks::learn(Thread& thread, const void* frame, StackUse use, uint64_t& layer) {
  look_for_hosts();
  const StackId id = add(frames(), use);
  const uint32_t known = id == StackId::none ? dropped : static_cast<uint32_t>(id);
  // Reading the frames has taught the key more: an interpreter, a layer, a caller of backward().
  const hosts::StackKey host = hosts::stack_key();
  layer = host.layer;
  const bool is_short = has_short_key(host) && !model_.stacks.origin(id).has_native_user_beyond_host;
  if (has_short_key(host)) recent_.insert(short_key(thread, frame, host), is_short ? known : needs_whole_key);
  if (!is_short) recent_.insert(whole_key(thread, frame, host), known);
  return id;
}

StackId Stacks::current(Thread& thread, const void* frame) {
  uint64_t layer = 0;
  return find(thread, frame, StackUse::call, layer);
}

StackId Stacks::of_tensor(Thread& thread, const void* frame, uint64_t& layer) {
  return find(thread, frame, StackUse::tensor, layer);
}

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
