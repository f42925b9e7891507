#include "shim/stacks/java_runtime.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

#include "shim/platform/module_symbols.h"
#include "shim/platform/modules.h"
#include "shim/stacks/hotspot.h"

namespace cudawatch::hosts {
namespace {

struct Jvm {
  int32_t (*get_created_vms)(java::Interface** vms, int32_t capacity, int32_t* count);
  HotSpotThreads threads;
};

constinit std::atomic<const Jvm*> loaded_jvm{nullptr};
constinit std::atomic<java::Interface*> shared_tool{nullptr};
constinit std::atomic<bool> refused{false};
constinit std::atomic<bool> dead{false};
constinit std::atomic<int> users{0};

// Soon after this event the JVM stops for ever any thread that is inside it. Such a thread could be holding a lock of
// CUDA's that the exit handlers need, so let them all leave first. The wait is bounded: a debugger may have one.
void on_vm_death(java::Interface*, void*) {
  constexpr int most_milliseconds = 2000;
  dead = true;
  for (int waited = 0; users > 0 && waited < most_milliseconds; ++waited) usleep(1000);
}

// Threads that arrive together each make an environment, so that none waits for another; one is kept in use.
java::Interface* connect(java::Interface* vm) {
  static constexpr java::Callbacks callbacks{.vm_init = nullptr, .vm_death = on_vm_death};
  java::Interface* tool = nullptr;
  if (!java::get_env(vm, &tool, java::jvmti_version) ||
      !java::set_event_callbacks(tool, &callbacks, sizeof callbacks) ||
      !java::enable_event(tool, java::vm_death_event)) {
    refused = true;
    return nullptr;
  }
  java::add_capabilities(tool, &java::names_and_lines);  // without them, frames still have a class and a method
  shared_tool = tool;
  return tool;
}

void search(const ModuleSymbols& symbols) {
  decltype(Jvm::get_created_vms) get_created_vms = nullptr;
  if (!symbols.find(get_created_vms, "JNI_GetCreatedJavaVMs")) return;
  const Jvm* none = nullptr;
  const Jvm* found = new Jvm{get_created_vms, HotSpotThreads(symbols)};  // never freed: CUDA is called until the end
  if (loaded_jvm.compare_exchange_strong(none, found)) {
    pthread_atfork(nullptr, nullptr, [] { dead = true; });  // a child has none of the JVM's threads
  } else {
    delete found;
  }
}

}  // namespace

JavaAccess::JavaAccess() noexcept {
  const Jvm* jvm = loaded_jvm.load(std::memory_order_acquire);
  if (!jvm || dead || refused) return;
  java::Interface* vm = nullptr;
  java::Interface* jni = nullptr;
  int32_t count = 0;
  if (jvm->get_created_vms(&vm, 1, &count) != 0 || count == 0) return;
  if (!java::get_env(vm, &jni, java::jni_version) || !jvm->threads.is_in_native_code(jni)) return;

  ++users;
  counted_ = true;
  if (dead) return;
  tool_ = shared_tool;
  if (!tool_) tool_ = connect(vm);
}

JavaAccess::~JavaAccess() {
  if (counted_) --users;
}

bool has_jvm() { return loaded_jvm.load(std::memory_order_relaxed) != nullptr; }

std::string discover_java() {
  if (!loaded_jvm) {
    for (const std::string& path : modules_named("libjvm.so")) search(ModuleSymbols(path));
  }
  const JavaAccess attempt;
  return refused ? "this JVM offers no JVMTI, so stacks show native frames only" : "";
}

}  // namespace cudawatch::hosts
