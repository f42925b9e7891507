#include "shim/checks/nan/layer_names.h"

#include <python_scripts.h>

#include "core/rules/non_finite_op.h"
#include "shim/stacks/python_runtime.h"
#include "shim/stacks/python_script.h"

namespace cudawatch {
namespace {

// Each goes through all of Python's objects.
constexpr size_t most_searches = 32;

}  // namespace

void LayerNames::want(State& state, Key key) {
  const hosts::PythonRuntime* python = hosts::python_runtime();
  if (key.first == 0 || python == nullptr || python->is_finalizing() != 0 || state.searches >= most_searches ||
      !state.names.try_emplace(key).second) {
    return;
  }
  if (state.wanted.empty() && python->api.add_pending_call(when_python_is_free_, nullptr) != 0) return;
  state.wanted.push_back(key);
}

void LayerNames::foresee(const NanOrigin& origin) { want(*state_.lock(), key_of(origin)); }

void LayerNames::report(const NanOrigin& origin) {
  const auto state = state_.lock();
  const Key key = key_of(origin);
  want(*state, key);
  const auto known = state->names.find(key);
  const std::string_view name = known != state->names.end() ? known->second : std::string_view();
  const FindingLog::Handle handle = findings_.report(rules::non_finite_op(origin, name));
  if (name.empty() && key.first != 0 && findings_.count_of(handle) == 1) state->unnamed.emplace_back(handle, origin);
}

void LayerNames::look() {
  const std::vector<Key> wanted = std::exchange(state_.lock()->wanted, {});
  Json layers = Json::array();
  for (const Key& key : wanted) layers.push_back(key.first);
  const Json names = hosts::ask_python(scripts::layer_names, layers);

  const auto state = state_.lock();
  ++state->searches;
  for (size_t i = 0; i < names.size(); ++i) state->names[wanted.at(i)] = names[i].get<std::string>();
  std::erase_if(state->unnamed, [&](const auto& each) {
    const std::string& name = state->names[key_of(each.second)];
    if (!name.empty()) findings_.revise(each.first, rules::non_finite_op(each.second, name));
    return !name.empty();
  });
}

}  // namespace cudawatch
