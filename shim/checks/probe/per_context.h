#pragma once
#include <map>

#include "shim/platform/locked.h"
#include "shim/track/context.h"

namespace cudawatch {

// A check's state in each context. State is made from the context and whatever else at() is given.
template <class State>
class PerContext {
 public:
  template <class... More>
  std::shared_ptr<State> at(LiveContext& context, More&... more) {
    const auto states = states_.lock();
    std::shared_ptr<State>& state = (*states)[context.serial];
    if (!state) state = std::make_shared<State>(context, more...);
    return state;
  }

  std::shared_ptr<State> find(uint32_t serial) {
    const auto states = states_.lock();
    const auto found = states->find(serial);
    return found != states->end() ? found->second : nullptr;
  }

  void remove(uint32_t serial) { states_.lock()->erase(serial); }

 private:
  Locked<std::map<uint32_t, std::shared_ptr<State>>> states_;
};

}  // namespace cudawatch
