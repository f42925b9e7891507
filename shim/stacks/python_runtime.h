#pragma once
// The interpreter in this process, and its strings and bytes.
#include <cstdint>
#include <span>
#include <string>

#include "shim/stacks/host_object.h"
#include "shim/stacks/python_api.h"
#include "shim/stacks/python_layout.h"

namespace cudawatch::hosts {

// None of these functions needs the GIL, apart from those of `api`.
struct PythonRuntime {
  PythonLayout layout;
  size_t layout_index;  // in python_layouts
  Object (*this_thread)();
  int (*is_finalizing)();
  intptr_t (*hash)(Object);
  Object code_type;
  Object string_type;
  Object bytes_type;
  PythonApi api;

  bool is_a(Object object, Object type) const { return object && field<Object>(object, layout.type()) == type; }

  std::string text_of(Object string) const;
  std::span<const uint8_t> bytes_of(Object bytes) const;
};

// Null until an interpreter whose frames can be read has been found.
const PythonRuntime* python_runtime();

// Returns a sentence if an interpreter is there whose frames cannot be read.
std::string discover_python();

}  // namespace cudawatch::hosts
