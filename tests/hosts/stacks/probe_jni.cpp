// The native half of Probe.java, and the check of java_abi.h against a JDK's headers.
#include <jni.h>
#include <jvmti.h>

#include "shim/stacks/host_stack.h"
#include "shim/stacks/java_abi.h"
#include "tests/hosts/stacks/probe.h"

namespace hosts = cudawatch::hosts;
namespace java = hosts::java;

#define CHECK_SLOT(index, table, name) static_assert((index) * sizeof(void*) == offsetof(table, name))
CHECK_SLOT(java::get_env.index, JNIInvokeInterface_, GetEnv);
CHECK_SLOT(java::get_thread_info.index, jvmtiInterface_1_, GetThreadInfo);
CHECK_SLOT(java::deallocate.index, jvmtiInterface_1_, Deallocate);
CHECK_SLOT(java::get_class_signature.index, jvmtiInterface_1_, GetClassSignature);
CHECK_SLOT(java::get_source_file_name.index, jvmtiInterface_1_, GetSourceFileName);
CHECK_SLOT(java::get_method_name.index, jvmtiInterface_1_, GetMethodName);
CHECK_SLOT(java::get_method_declaring_class.index, jvmtiInterface_1_, GetMethodDeclaringClass);
CHECK_SLOT(java::get_line_number_table.index, jvmtiInterface_1_, GetLineNumberTable);
CHECK_SLOT(java::get_stack_trace.index, jvmtiInterface_1_, GetStackTrace);
CHECK_SLOT(java::set_event_callbacks.index, jvmtiInterface_1_, SetEventCallbacks);
CHECK_SLOT(java::add_capabilities.index, jvmtiInterface_1_, AddCapabilities);
CHECK_SLOT(java::set_event_notification_mode_index, jvmtiInterface_1_, SetEventNotificationMode);
static_assert(offsetof(java::Callbacks, vm_death) == offsetof(jvmtiEventCallbacks, VMDeath));
static_assert(sizeof(java::ThreadInfo) == sizeof(jvmtiThreadInfo));
static_assert(sizeof(java::Frame) == sizeof(jvmtiFrameInfo));
static_assert(sizeof(java::LineEntry) == sizeof(jvmtiLineNumberEntry));
static_assert(sizeof(java::Capabilities) == sizeof(jvmtiCapabilities));
static_assert(java::jni_version == JNI_VERSION_1_2 && java::jvmti_version == JVMTI_VERSION_1_0);
static_assert(java::enable == JVMTI_ENABLE && java::vm_death_event == JVMTI_EVENT_VM_DEATH);

extern "C" {

uint64_t probe_key_on_new_thread();
void probe_print_key_at_exit();

namespace {

constexpr int whole_stack = 256;

jbyteArray as_bytes(JNIEnv* jni, const std::string& text) {
  const auto size = static_cast<jsize>(text.size());
  jbyteArray bytes = jni->NewByteArray(size);
  jni->SetByteArrayRegion(bytes, 0, size, reinterpret_cast<const jbyte*>(text.data()));
  return bytes;
}

}  // namespace

JNIEXPORT jbyteArray Java_Probe_discover(JNIEnv* jni, jclass) { return as_bytes(jni, hosts::discover()); }
JNIEXPORT jbyteArray Java_Probe_stack(JNIEnv* jni, jclass) { return as_bytes(jni, describe_stack(whole_stack)); }
JNIEXPORT jlong Java_Probe_key(JNIEnv*, jclass) { return static_cast<jlong>(hosts::stack_key().frames); }
JNIEXPORT jdouble Java_Probe_keyNanoseconds(JNIEnv*, jclass) { return key_nanoseconds(); }
JNIEXPORT jlong Java_Probe_keyOnNewThread(JNIEnv*, jclass) { return static_cast<jlong>(probe_key_on_new_thread()); }
JNIEXPORT void Java_Probe_printKeyAtExit(JNIEnv*, jclass) { probe_print_key_at_exit(); }

JNIEXPORT jbyteArray Java_Probe_stackInCriticalRegion(JNIEnv* jni, jclass, jbyteArray pinned) {
  void* elements = jni->GetPrimitiveArrayCritical(pinned, nullptr);
  const std::string stack = hosts::stack_key().frames ? describe_stack(whole_stack) : "";
  jni->ReleasePrimitiveArrayCritical(pinned, elements, 0);
  return as_bytes(jni, stack);
}

JNIEXPORT void Java_Probe_readStackWhileThrowing(JNIEnv* jni, jclass, jthrowable pending) {
  jni->Throw(pending);
  if (!hosts::stack_key().frames || describe_stack(whole_stack).find("Probe.read") == std::string::npos)
    jni->ExceptionClear();
}
}
