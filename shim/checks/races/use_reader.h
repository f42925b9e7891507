#pragma once
#include <unordered_map>

#include "core/model/uses.h"
#include "shim/track/ops.h"

namespace cudawatch {

// Turns a call's arguments into uses of memory, all but their `work`.
class UseReader {
 public:
  struct Uses {
    std::vector<Use> list;
    bool is_whole = true;  // no pointer was into a pool whose contents are not followed
  };

  explicit UseReader(const Model& model) : model_(model) {}

  Uses of(const Launch& launch);
  Uses of(const std::shared_ptr<const Graph>& graph, bool follows_frees);
  Uses of(const event::Copy& copy) const;
  Uses of(const Op& op) const;

  // Whether the host waits for the copy, and so for its stream.
  bool blocks(const event::Copy& copy) const;
  bool joins_devices(const event::Copy& copy) const;

 private:
  struct Pointee {
    uint64_t type = 0;  // a hash; 0 without a signature
    bool is_const = false;
    bool is_wide = false;
    bool may_be_length = true;
  };
  struct KnownGraph {
    std::weak_ptr<const Graph> graph;
    Uses uses;
  };

  const std::vector<Pointee>& pointees_of(const Kernel& kernel);
  Use use_of(const Footprint& bytes, Use::Access access) const;
  Space space_of(const event::Range& range) const;

  const Model& model_;
  Locked<std::unordered_map<const Kernel*, std::vector<Pointee>>> kernels_;
  Locked<std::unordered_map<const Graph*, KnownGraph>> graphs_;
};

}  // namespace cudawatch
