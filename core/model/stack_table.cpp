#include "core/model/stack_table.h"

#include <algorithm>

namespace cudawatch {
namespace {

std::string packed(const Stack& stack) {
  std::string bytes;
  for (const Frame& frame : stack) {
    const uint64_t word = pack(frame);
    bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  return bytes;
}

}  // namespace

ModuleId StackTable::add(const Module& module) {
  const std::string tail = module.build_id + '\0' + module.path;
  const uint64_t key = hash_bytes(tail);
  const std::lock_guard lock(mutex_);
  if (const auto known = module_ids_.find(key); known != module_ids_.end()) return known->second;
  if (module_ids_.size() == caps::modules) {
    on_drop_("modules", caps::modules);
    return ModuleId::none;
  }
  journal_.add_tail<ModuleRecord>(tail);
  module_libraries_.push_back(library_of_module(module.path));
  return module_ids_[key] = id_at<ModuleId>(module_libraries_.size() - 1);
}

HostFrameId StackTable::add(const HostFrame& frame) {
  const std::string tail = frame.function + '\0' + frame.file;
  const uint64_t key = hash_bytes(tail, frame.line);
  const std::lock_guard lock(mutex_);
  if (const auto known = host_frame_ids_.find(key); known != host_frame_ids_.end()) return known->second;
  if (host_frame_ids_.size() == caps::host_frames) {
    on_drop_("Python and Java frames", caps::host_frames);
    return HostFrameId::none;
  }
  journal_.add(HostFrameRecord{frame.language, frame.line}, tail);
  const auto id = id_at<HostFrameId>(host_frames_.size());
  host_frames_.push_back({library_of_host_frame(frame), pack({.host = id}), role_of(frame)});
  return host_frame_ids_[key] = id;
}

OwnedFrame StackTable::owned(const Frame& frame) const {
  if (frame.host != HostFrameId::none) return host_frames_[index_of(frame.host)];
  return {frame.module == ModuleId::none ? Library::system : module_libraries_[index_of(frame.module)], pack(frame)};
}

Origin StackTable::origin_from_modules(const Stack& stack) const {
  std::vector<OwnedFrame> frames;
  frames.reserve(stack.size());
  for (const Frame& frame : stack) frames.push_back(owned(frame));
  Origin origin = origin_of(frames);
  origin.call_site = origin.call_path;
  return origin;
}

StackId StackTable::write(const Stack& stack, std::string_view tail) {
  journal_.add_tail<StackRecord>(tail);
  origins_.push_back(origin_from_modules(stack));
  return id_at<StackId>(origins_.size() - 1);
}

// What a library does must not be taken for the program's doing, so each keeps one stack of just a frame or two.
StackId StackTable::stand_in_for(const Stack& stack) {
  const Origin origin = origin_from_modules(stack);
  if (origin.owner == Library::program) return StackId::none;
  StackId& known = stack_ids_[hash_of(origin.owner, origin.framework)];
  if (known != StackId::none) return known;
  Stack kept;
  for (const Library library : {origin.owner, origin.framework}) {
    const auto frame =
        std::find_if(stack.begin(), stack.end(), [&](const Frame& each) { return owned(each).library == library; });
    if (library != Library::program && frame != stack.end()) kept.push_back(*frame);
  }
  return known = stand_ins_.emplace_back(write(kept, packed(kept)));
}

StackId StackTable::add(const Stack& stack, StackUse use) {
  const std::string tail = packed(stack);
  const uint64_t key = hash_bytes(tail);
  const std::lock_guard lock(mutex_);
  if (const auto known = stack_ids_.find(key); known != stack_ids_.end()) return known->second;
  Taken& taken = taken_[static_cast<size_t>(use)];
  if (taken.stacks < caps::stacks && taken.bytes < caps::stack_bytes) {
    taken = {taken.stacks + 1, taken.bytes + tail.size()};
    return stack_ids_[key] = write(stack, tail);
  }
  on_drop_(use == StackUse::call ? "call stacks" : "call stacks of tensors", taken.stacks);
  if (use == StackUse::tensor) return StackId::none;
  is_full_ = true;
  return stand_in_for(stack);
}

bool StackTable::is_stand_in(StackId stack) const {
  if (!is_full_.load(std::memory_order_relaxed)) return false;
  const std::lock_guard lock(mutex_);
  return stack == StackId::none || std::find(stand_ins_.begin(), stand_ins_.end(), stack) != stand_ins_.end();
}

Origin StackTable::origin(StackId stack) const {
  if (stack == StackId::none) return {};
  const std::lock_guard lock(mutex_);
  return origins_[index_of(stack)];
}

}  // namespace cudawatch
