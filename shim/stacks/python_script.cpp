#include "shim/stacks/python_script.h"

#include "core/journal/finding_codec.h"
#include "shim/stacks/python_runtime.h"

namespace cudawatch::hosts {

Json ask_python(const char* script, const Json& question) {
  constexpr int file_input = 257;
  const PythonApi& api = python_runtime()->api;
  PythonScope scope(api);
  PyObject* module = scope.own(api.new_module("cudawatch"));
  PyObject* code = module != nullptr ? scope.own(api.compile(script, "<cudawatch>", file_input)) : nullptr;
  if (code == nullptr ||
      scope.own(api.evaluate(code, api.dict_of_module(module), api.dict_of_module(module))) == nullptr)
    return {};
  PyObject* answer = scope.own(api.call_method(module, "answer", "(s)", to_text(question).c_str()));
  const char* json = answer != nullptr ? api.as_text(answer) : nullptr;
  return json != nullptr ? from_text(json) : Json();
}

}  // namespace cudawatch::hosts
