#pragma once
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/kernel_name.h"
#include "core/model/launch.h"
#include "core/model/memory.h"

namespace cudawatch {

// What one of a launch's arguments held.
struct Argument {
  enum class Points { nowhere, null, live, freed, host, unknown };

  size_t number = 0;  // from 1
  std::string type;   // empty for an extern "C" kernel
  std::string value;  // for reading
  Points points = Points::nowhere;
  uint64_t pointer = 0;
  Buffer buffer;               // if it points to a live or a freed one
  uint32_t element_bytes = 0;  // 0 if the type does not say
  bool misaligned = false;

  uint64_t bytes_to_end() const { return buffer.end() - pointer; }
};

// Whether an address is ordinary memory of the process.
using IsHostMemory = std::function<bool(uint64_t)>;

// Of what a type such as "float const*" points to; 0 if that is not known.
uint32_t pointee_bytes(std::string_view type);

// `frees` is Memory::frees() at the launch: a buffer freed since then was live for the kernel.
std::vector<Argument> inspect_arguments(const Launch& launch, uint64_t frees, const Memory& memory,
                                        const IsHostMemory& is_host_memory);

}  // namespace cudawatch
