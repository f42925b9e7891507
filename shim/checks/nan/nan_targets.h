#pragma once
// Which memory --check-nan scans for a launch.
#include "core/model/launch.h"
#include "core/model/memory.h"
#include "core/options.h"

namespace cudawatch {

// Whether --nan-kernels lets a kernel or an op be blamed.
bool is_chosen(std::string_view name, const std::vector<std::string>& patterns);

// What a kernel's signature and the options say about it.
struct KernelTypes {
  struct Parameter {
    std::optional<Element> points_to;  // empty if unknown
    bool is_pointer = false;
    bool is_const = false;
    bool may_be_float = false;  // passed by value
    bool may_point = true;
  };

  KernelTypes(const Kernel& kernel, const Options& options);

  std::string name;
  bool chosen = false;  // by --nan-kernels
  bool has_signature = false;
  std::vector<Parameter> parameters;
};

struct Target {
  // An output may be blamed. The others only show what the kernel had to work with, and a guess is read as the first
  // output's type.
  enum class Role { output, input, guess };

  size_t argument = 0;  // from 1
  Role role = Role::output;
  Element element = Element::other;
  uint64_t begin = 0, end = 0;
  Buffer buffer;
};

struct Targets {
  std::vector<Target> list;     // outputs first; empty if there is none
  bool has_untyped = false;     // a buffer that the kernel may have written floats to
  bool lost_output = false;     // one that cannot be scanned
  bool given_infinity = false;  // or may have been, in a buffer that cannot be scanned
};

Targets targets_of(const Launch& launch, const KernelTypes& types, const Memory& memory);

}  // namespace cudawatch
