#pragma once
// The part of CPython's stable API with which hooks are put in place. All but add_pending_call and take_gil need the
// GIL.
#include <vector>

#include "shim/platform/module_symbols.h"

namespace cudawatch::hosts {

struct PyObject;

// PyMethodDef.
struct PythonMethod {
  using Function = PyObject* (*)(PyObject* self, PyObject* arguments, PyObject* keywords);

  const char* name = nullptr;
  Function function = nullptr;
  int flags = 3;  // METH_VARARGS | METH_KEYWORDS
  const char* doc = nullptr;
};

struct PythonApi {
  bool find_in(const ModuleSymbols& symbols) {
    return symbols.find(add_pending_call, "Py_AddPendingCall") && symbols.find(take_gil, "PyGILState_Ensure") &&
           symbols.find(release_gil, "PyGILState_Release") && symbols.find(import, "PyImport_ImportModule") &&
           symbols.find(call_method, "PyObject_CallMethod") && symbols.find(new_module, "PyModule_New") &&
           symbols.find(add_functions, "PyModule_AddFunctions") && symbols.find(dict_of_module, "PyModule_GetDict") &&
           symbols.find(attribute, "PyObject_GetAttrString") && symbols.find(item, "PyDict_GetItemString") &&
           symbols.find(set_item, "PyMapping_SetItemString") && symbols.find(of_sys, "PySys_GetObject") &&
           symbols.find(compile, "Py_CompileString") && symbols.find(evaluate, "PyEval_EvalCode") &&
           symbols.find(build, "Py_BuildValue") && symbols.find(as_number, "PyLong_AsUnsignedLongLongMask") &&
           symbols.find(as_text, "PyUnicode_AsUTF8") && symbols.find(release, "Py_DecRef") &&
           symbols.find(fetch_error, "PyErr_Fetch") && symbols.find(restore_error, "PyErr_Restore");
  }

  PyObject* none() const { return build(""); }

  int (*add_pending_call)(int (*)(void*), void*);
  int (*take_gil)();
  void (*release_gil)(int);
  PyObject* (*import)(const char*);
  PyObject* (*call_method)(PyObject*, const char*, const char*, ...);
  PyObject* (*new_module)(const char*);
  int (*add_functions)(PyObject*, PythonMethod*);
  PyObject* (*dict_of_module)(PyObject*);  // borrowed
  PyObject* (*attribute)(PyObject*, const char*);
  PyObject* (*item)(PyObject*, const char*);  // borrowed
  int (*set_item)(PyObject*, const char*, PyObject*);
  PyObject* (*of_sys)(const char*);  // borrowed
  PyObject* (*compile)(const char*, const char*, int);
  PyObject* (*evaluate)(PyObject*, PyObject*, PyObject*);
  PyObject* (*build)(const char*, ...);
  unsigned long long (*as_number)(PyObject*);
  const char* (*as_text)(PyObject*);
  void (*release)(PyObject*);
  void (*fetch_error)(PyObject**, PyObject**, PyObject**);
  void (*restore_error)(PyObject*, PyObject*, PyObject*);
};

// Owns the references that it is given, and keeps any error of ours from the program.
class PythonScope {
 public:
  explicit PythonScope(const PythonApi& api) : api_(api) { api_.fetch_error(&type_, &value_, &traceback_); }
  ~PythonScope() {
    for (PyObject* object : owned_) api_.release(object);
    api_.restore_error(type_, value_, traceback_);
  }
  PythonScope(const PythonScope&) = delete;
  PythonScope& operator=(const PythonScope&) = delete;

  PyObject* own(PyObject* object) { return owned_.emplace_back(object); }

  // A module of ours, which is not imported anywhere. `methods` end in an empty one, and must last.
  PyObject* module_with(PythonMethod* methods) {
    PyObject* module = own(api_.new_module("cudawatch"));
    return module != nullptr && api_.add_functions(module, methods) == 0 ? module : nullptr;
  }

 private:
  const PythonApi& api_;
  std::vector<PyObject*> owned_;
  PyObject *type_ = nullptr, *value_ = nullptr, *traceback_ = nullptr;
};

}  // namespace cudawatch::hosts
