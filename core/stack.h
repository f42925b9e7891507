#pragma once
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/ids.h"

namespace cudawatch {

struct Module {
  std::string path;
  std::string build_id;  // in hexadecimal; empty if the file has none
};

enum class Language : uint32_t { python, java, octave };
inline constexpr std::array<std::string_view, 3> language_names{"python", "java", "octave"};

// A frame of the language that hosts the native code. It needs no symbols.
struct HostFrame {
  Language language = Language::python;
  std::string function;  // Java: "package.Class.method"
  std::string file;
  uint32_t line = 0;
};

// A host frame, or a return address as the module's ELF file numbers it. Subtract 1 to land inside the call.
struct Frame {
  ModuleId module = ModuleId::none;
  HostFrameId host = HostFrameId::none;
  uint64_t address = 0;
};

// Innermost first, without cudawatch's own frames.
using Stack = std::vector<Frame>;

// In a journal a frame is its module in the top 16 bits and its address below.
// This module number marks a host frame's id.
constexpr uint64_t host_frame_module = 0xffff;
constexpr int frame_address_bits = 48;

constexpr uint64_t pack(const Frame& frame) {
  if (frame.host != HostFrameId::none) {
    return host_frame_module << frame_address_bits | static_cast<uint64_t>(frame.host);
  }
  return static_cast<uint64_t>(frame.module) << frame_address_bits | (frame.address << 16 >> 16);
}

constexpr Frame unpack(uint64_t word) {
  const uint64_t module = word >> frame_address_bits;
  const uint64_t rest = word << 16 >> 16;
  if (module == host_frame_module) return {.host = static_cast<HostFrameId>(rest)};
  return {.module = static_cast<ModuleId>(module), .address = rest};
}

}  // namespace cudawatch
