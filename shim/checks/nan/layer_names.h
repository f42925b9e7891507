#pragma once
#include <map>

#include "core/model/finding_log.h"
#include "core/model/nan_trail.h"
#include "shim/platform/locked.h"

namespace cudawatch {

// Reports an op's NaN with the name of its layer. Only Python knows that, and it can be asked only later, between two
// of the main thread's instructions, so a finding may gain the name after it has been announced.
class LayerNames {
 public:
  // `when_python_is_free` must call look(), if this is still the process's check.
  LayerNames(FindingLog& findings, int (*when_python_is_free)(void*))
      : findings_(findings), when_python_is_free_(when_python_is_free) {}

  // For an origin that may be reported once Python, or the model, is gone.
  void foresee(const NanOrigin& origin);
  void report(const NanOrigin& origin);

  // With the GIL.
  void look();

 private:
  // With the stack, since a layer's address may come to be another's.
  using Key = std::pair<uint64_t, StackId>;
  struct State {
    std::map<Key, std::string> names;
    std::vector<Key> wanted;
    std::vector<std::pair<FindingLog::Handle, NanOrigin>> unnamed;
    size_t searches = 0;
  };

  static Key key_of(const NanOrigin& origin) { return {origin.op.place.layer, origin.op.launch.stack}; }
  void want(State& state, Key key);

  FindingLog& findings_;
  int (*when_python_is_free_)(void*);
  Locked<State> state_;
};

}  // namespace cudawatch
