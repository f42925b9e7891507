#pragma once
#include <array>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "core/journal/writer.h"
#include "core/model/caps.h"

namespace cudawatch {

enum class StackUse { call, tensor };

// Writes each module, host frame and stack to the journal once. Past a cap it answers `none`, or a stand-in.
class StackTable {
 public:
  StackTable(Journal& journal, caps::OnDrop on_drop) : journal_(journal), on_drop_(std::move(on_drop)) {}

  ModuleId add(const Module& module);
  HostFrameId add(const HostFrame& frame);
  StackId add(const Stack& stack, StackUse use = StackUse::call);

  // Without symbols, static cudart looks like the user's code, so here a call site is its whole call path.
  Origin origin(StackId stack) const;

  // Whether it was given out past the cap, and so may mean any number of places.
  bool is_stand_in(StackId stack) const;

 private:
  OwnedFrame owned(const Frame& frame) const;
  Origin origin_from_modules(const Stack& stack) const;
  StackId write(const Stack& stack, std::string_view tail);
  StackId stand_in_for(const Stack& stack);

  Journal& journal_;
  caps::OnDrop on_drop_;
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, ModuleId> module_ids_;
  std::unordered_map<uint64_t, HostFrameId> host_frame_ids_;
  std::unordered_map<uint64_t, StackId> stack_ids_;
  std::vector<Library> module_libraries_;
  std::vector<OwnedFrame> host_frames_;
  std::vector<Origin> origins_;
  std::vector<StackId> stand_ins_;
  struct Taken {
    size_t stacks = 0, bytes = 0;
  };
  std::array<Taken, 2> taken_;  // by StackUse
  std::atomic<bool> is_full_ = false;
};

}  // namespace cudawatch
