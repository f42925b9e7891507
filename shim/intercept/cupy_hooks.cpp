// A cupy.cuda.MemoryHook, made of C functions so that it adds no Python frame. CuPy passes everything by keyword.
#include "shim/intercept/pool_hooks.h"
#include "shim/stacks/python_runtime.h"

namespace cudawatch {
namespace {

using hosts::PyObject;

const hosts::PythonApi& python_api() { return hosts::python_runtime()->api; }

uint64_t keyword(PyObject* keywords, const char* name) {
  PyObject* value = keywords != nullptr ? python_api().item(keywords, name) : nullptr;
  return value != nullptr ? python_api().as_number(value) : 0;
}

PyObject* after_malloc(PyObject*, PyObject*, PyObject* keywords) {
  const auto device = static_cast<CUdevice>(keyword(keywords, "device_id"));
  const uint64_t address = keyword(keywords, "mem_ptr");
  const uint64_t bytes = keyword(keywords, "mem_size");
  if (address != 0) {
    observe_pool("CuPy's pool", event::AllocateTensor{Library::cupy, device, address, bytes});
  } else if (bytes != 0) {
    observe_pool("CuPy's pool", event::RefuseTensor{Library::cupy, device, bytes});
  }
  return python_api().none();
}

PyObject* before_free(PyObject*, PyObject*, PyObject* keywords) {
  observe_pool("CuPy's pool", event::FreeTensor{keyword(keywords, "mem_ptr")});
  return python_api().none();
}

PyObject* ignore(PyObject*, PyObject*, PyObject*) { return python_api().none(); }

// A later CuPy may call more methods, and one that was missing would raise in the program.
PyObject* any_other_method(PyObject* hook, PyObject*, PyObject*) {
  return python_api().attribute(hook, "alloc_preprocess");
}

void add_hook(const hosts::PythonApi& api) {
  static constinit hosts::PythonMethod methods[] = {
      {"alloc_preprocess", ignore},      {"alloc_postprocess", ignore},
      {"malloc_preprocess", ignore},     {"malloc_postprocess", after_malloc},
      {"free_preprocess", before_free},  {"free_postprocess", ignore},
      {"__getattr__", any_other_method}, {}};
  hosts::PythonScope scope(api);
  // Not imported, since that could run code.
  PyObject* modules = api.of_sys("modules");
  PyObject* module = modules != nullptr ? api.item(modules, "cupy.cuda.memory_hook") : nullptr;
  PyObject* hook = module != nullptr ? scope.module_with(methods) : nullptr;
  PyObject* hooks = hook != nullptr ? scope.own(api.call_method(module, "get_memory_hooks", nullptr)) : nullptr;
  if (hooks != nullptr) api.set_item(hooks, "cudawatch", hook);
}

}  // namespace

void hook_cupy_if_wanted(Thread& thread) {
  auto* hook = thread.find<CupyHook>();
  if (hook == nullptr || hook->state != CupyHook::State::wanted) return;
  hook->state = CupyHook::State::tried;
  const hosts::PythonRuntime* python = hosts::python_runtime();
  if (python == nullptr || python->is_finalizing() != 0 || python->this_thread() == nullptr) return;
  const int gil = python->api.take_gil();
  add_hook(python->api);
  python->api.release_gil(gil);
}

}  // namespace cudawatch
