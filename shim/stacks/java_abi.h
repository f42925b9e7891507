#pragma once
// The few JNI and JVMTI calls that a stack needs, by the table positions that their specifications fix. Building
// therefore needs no JDK; tests/hosts checks every number against a JDK's headers.
#include <cstddef>
#include <cstdint>

namespace cudawatch::hosts::java {

// A JavaVM or a jvmtiEnv.
struct Interface {
  void* const* functions;
};

using Method = struct OpaqueMethod*;
using Class = struct OpaqueClass*;

struct Frame {
  Method method;
  int64_t location;  // -1 in a native method
};

struct LineEntry {
  int64_t start;
  int32_t line;
};

struct ThreadInfo {
  char* name;
  int32_t priority;
  uint8_t is_daemon;
  void* group;  // these two are local references
  void* class_loader;
};

struct Capabilities {
  uint32_t bits[4];
};

// The start of jvmtiEventCallbacks.
struct Callbacks {
  void* vm_init;
  void (*vm_death)(Interface* tool, void* jni);
};

constexpr int32_t jni_version = 0x00010002;
constexpr int32_t jvmti_version = 0x30010000;
constexpr Capabilities names_and_lines{{1U << 11 | 1U << 12}};
constexpr int32_t enable = 1;
constexpr int32_t vm_death_event = 51;

// Calling one gives true on success.
template <size_t Index, class... Parameters>
struct Function {
  static constexpr size_t index = Index;

  bool operator()(Interface* self, Parameters... arguments) const {
    return reinterpret_cast<int32_t (*)(Interface*, Parameters...)>(self->functions[Index])(self, arguments...) == 0;
  }
};

constexpr Function<6, Interface**, int32_t> get_env;

constexpr Function<8, void*, ThreadInfo*> get_thread_info;
constexpr Function<46, void*> deallocate;
constexpr Function<47, Class, char**, char**> get_class_signature;
constexpr Function<49, Class, char**> get_source_file_name;
constexpr Function<63, Method, char**, char**, char**> get_method_name;
constexpr Function<64, Method, Class*> get_method_declaring_class;
constexpr Function<69, Method, int32_t*, LineEntry**> get_line_number_table;
constexpr Function<103, void*, int32_t, int32_t, Frame*, int32_t*> get_stack_trace;
constexpr Function<121, const Callbacks*, int32_t> set_event_callbacks;
constexpr Function<141, const Capabilities*> add_capabilities;

constexpr size_t set_event_notification_mode_index = 1;

inline bool enable_event(Interface* tool, int32_t event) {
  using Variadic = int32_t (*)(Interface*, int32_t, int32_t, void*, ...);
  return reinterpret_cast<Variadic>(tool->functions[set_event_notification_mode_index])(tool, enable, event, nullptr) ==
         0;
}

}  // namespace cudawatch::hosts::java
