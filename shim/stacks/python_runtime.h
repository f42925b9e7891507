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
  Object (*this_thread)();
  int (*is_finalizing)();
  intptr_t (*hash)(Object);
  Object code_type;
  Object string_type;
  Object bytes_type;
  PythonApi api;

  bool is_a(Object object, Object type) const { return object && field<Object>(object, layout.type()) == type; }

  // Depends on the contents of a str or bytes object, not on its address. The object caches its hash, and every
  // thread would store the same word there, so asking for it races with nothing.
  uint64_t content_hash(Object object, Object type) const {
    if (!is_a(object, type)) return reinterpret_cast<uintptr_t>(object);  // a subclass's hash could run Python code
    const auto cached = field<intptr_t>(object, layout.cached_hash());
    return static_cast<uint64_t>(cached != -1 ? cached : hash(object));
  }

  std::string text_of(Object string) const;
  std::span<const uint8_t> bytes_of(Object bytes) const;
};

// Null until an interpreter whose frames can be read has been found.
const PythonRuntime* python_runtime();

// Returns a sentence if an interpreter is there whose frames cannot be read.
std::string discover_python();

}  // namespace cudawatch::hosts
