#include "shim/checks/python_exit/python_exit.h"

#include <python_scripts.h>

#include "core/rules/out_of_memory.h"
#include "core/rules/state_rules.h"
#include "shim/stacks/python_runtime.h"
#include "shim/stacks/python_script.h"

namespace cudawatch {
namespace {

using hosts::PyObject;

// More would only slow the search.
constexpr size_t most_tensors = 100'000;

void (*exit_hook)() = nullptr;

// Runs on the main thread, between two of the program's instructions, and calls only C functions.
int register_with_atexit(void*) noexcept {
  const hosts::PythonApi& api = hosts::python_runtime()->api;
  static constinit std::array methods{hosts::PythonMethod{"at_exit",
                                                          [](PyObject*, PyObject*, PyObject*) {
                                                            exit_hook();
                                                            return hosts::python_runtime()->api.none();
                                                          }},
                                      hosts::PythonMethod()};
  hosts::PythonScope scope(api);
  PyObject* ours = scope.module_with(methods.data());
  PyObject* function = ours != nullptr ? scope.own(api.attribute(ours, "at_exit")) : nullptr;
  PyObject* atexit = function != nullptr ? scope.own(api.import("atexit")) : nullptr;
  if (atexit != nullptr) scope.own(api.call_method(atexit, "register", "(O)", function));
  return 0;
}

// Not with Ctrl-C: importing a module can make Python forget that it is to die of the signal.
bool has_ended_with_an_error() {
  const hosts::PythonApi& api = hosts::python_runtime()->api;
  hosts::PythonScope scope(api);
  PyObject* type = api.of_sys("last_type");
  PyObject* name = type != nullptr ? scope.own(api.attribute(type, "__name__")) : nullptr;
  const char* words = name != nullptr ? api.as_text(name) : nullptr;
  return words != nullptr && std::string_view(words) != "KeyboardInterrupt";
}

}  // namespace

// The caller may hold a framework's lock, so the GIL is out of the question.
void PythonExit::arrange() {
  const hosts::PythonRuntime* python = hosts::python_runtime();
  if (python == nullptr || python->is_finalizing() != 0 || needs_no_more_.exchange(true)) return;
  exit_hook = at_exit_;
  if (python->api.add_pending_call(register_with_atexit, nullptr) != 0) needs_no_more_ = false;
}

void PythonExit::look() {
  const bool has_failed = last_failure_.lock()->finding != nullptr;
  find_keepers(has_failed);
  if (!has_failed && has_ended_with_an_error()) report_uncaught();
}

void PythonExit::find_keepers(bool has_failed) {
  const Tensors& tensors = model_.memory.tensors;
  uint64_t bytes = 0;
  Json steps = Json::object();
  bool is_growth = false;
  const auto key_of = [](StackId stack) { return std::to_string(static_cast<uint32_t>(stack)); };
  for (const auto& [site, is_piling_up] : tensors.holders(std::nullopt)) {
    if (!is_piling_up || !is_framework(site.owner)) continue;
    bytes += site.live_bytes;
    steps[key_of(site.stack)] = site.rises;
    is_growth = is_growth || site.rises >= least_growth_count;
  }
  if (bytes < least_growth_bytes || !(is_growth || has_failed)) return;

  Json wanted = Json::array();
  for (const Tensors::Tensor& tensor : tensors.all_at(tensors.clock())) {
    const std::string key = key_of(tensors.buffer_of(tensor).stack);
    if (steps.contains(key) && wanted.size() < most_tensors) wanted.push_back({tensor.address, key});
  }
  for (const Json& keeper : hosts::ask_python(scripts::keepers, {{"tensors", wanted}, {"steps", steps}})) {
    model_.journal.add(
        KeeperRecord{keeper.at("stack").get<StackId>(), keeper.at("through_graph").get<bool>() ? 1U : 0U},
        keeper.at("phrase").get<std::string>());
  }
}

void PythonExit::report_uncaught() {
  const Json error = hosts::ask_python(scripts::uncaught, {});
  if (error.is_null()) return;
  std::vector<hosts::MergedFrame> frames;
  for (const Json& frame : error.at("frames"))
    frames.emplace_back(HostFrame{Language::python, frame.at(0), frame.at(1), frame.at(2)});
  model_.findings.report_unannounced(rules::uncaught_out_of_memory(
      {error.at("is_jax").get<bool>() ? Library::jax : Library::pytorch, error.at("exception"), stacks_.add(frames),
       error.at("request"), error.at("used"), error.at("limit")}));
}

}  // namespace cudawatch
