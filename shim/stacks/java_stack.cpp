#include "shim/stacks/java_stack.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "core/hash.h"
#include "core/unicode.h"
#include "shim/stacks/java_runtime.h"

namespace cudawatch::hosts {
namespace {

// Each frame costs time on every launch, and the outer ones are a test runner's or a server's.
using Trace = std::array<java::Frame, 64>;

std::span<const java::Frame> read_trace(java::Interface* tool, Trace& trace) {
  int32_t count = 0;
  if (!tool || !java::get_stack_trace(tool, nullptr, 0, std::tuple_size_v<Trace>, trace.data(), &count)) return {};
  return std::span(trace).first(static_cast<size_t>(count));
}

std::string take_text(java::Interface* tool, char* text) {
  std::string copy = from_modified_utf8(text);
  java::deallocate(tool, text);
  return copy;
}

uint32_t line_of(java::Interface* tool, const java::Frame& frame) {
  int32_t count = 0;
  java::LineEntry* table = nullptr;
  if (frame.location < 0 || !java::get_line_number_table(tool, frame.method, &count, &table)) return 0;
  java::LineEntry best{.start = -1, .line = 0};
  for (const java::LineEntry& entry : std::span(table, static_cast<size_t>(count))) {
    if (entry.start <= frame.location && entry.start > best.start) best = entry;
  }
  java::deallocate(tool, table);
  return static_cast<uint32_t>(best.line);
}

// Gives nothing for the classes that the JVM generates for lambdas and method handles, whose names hold addresses.
std::optional<HostFrame> describe(java::Interface* tool, const java::Frame& frame) {
  java::Class owner = nullptr;  // a local reference: deleting it would be a JNI call, so it goes with the native method
  char* text = nullptr;
  if (!java::get_method_declaring_class(tool, frame.method, &owner)) return std::nullopt;
  if (!java::get_class_signature(tool, owner, &text, nullptr)) return std::nullopt;
  const std::string signature = take_text(tool, text);  // "Lorg/example/Main;"
  if (signature.size() < 3 || signature.find('.') != std::string::npos) return std::nullopt;
  std::string name = signature.substr(1, signature.size() - 2);

  HostFrame result{.language = Language::java, .line = line_of(tool, frame)};
  if (java::get_source_file_name(tool, owner, &text)) {
    result.file = name.substr(0, name.rfind('/') + 1) + take_text(tool, text);
  }
  std::replace(name.begin(), name.end(), '/', '.');
  if (!java::get_method_name(tool, frame.method, &text, nullptr, nullptr)) return std::nullopt;
  result.function = name + "." + take_text(tool, text);
  return result;
}

}  // namespace

uint64_t java_key() noexcept {
  const JavaAccess access;
  Trace trace;
  uint64_t key = 0;
  for (const java::Frame& frame : read_trace(access.tool(), trace)) {
    key = mix(mix(key, reinterpret_cast<uintptr_t>(frame.method)), static_cast<uint64_t>(frame.location));
  }
  return key;
}

std::vector<HostFrame> java_frames() {
  const JavaAccess access;
  Trace trace;
  std::vector<HostFrame> frames;
  for (const java::Frame& frame : read_trace(access.tool(), trace)) {
    if (auto described = describe(access.tool(), frame)) frames.push_back(std::move(*described));
  }
  return frames;
}

std::string java_thread_name() {
  const JavaAccess access;
  java::ThreadInfo info{};
  if (!access.tool() || !java::get_thread_info(access.tool(), nullptr, &info) || !info.name) return {};
  std::string name = take_text(access.tool(), info.name);
  return name == "main" ? std::string() : name;
}

}  // namespace cudawatch::hosts
