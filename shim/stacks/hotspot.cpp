#include "shim/stacks/hotspot.h"

#include <pthread.h>

#include <algorithm>
#include <climits>
#include <string_view>

#include "shim/stacks/host_object.h"

namespace cudawatch::hosts {
namespace {

constexpr int32_t thread_in_native = 4;

std::optional<size_t> offset_of(const ModuleSymbols& jvm, std::string_view type, std::string_view member) {
  const Object* table = nullptr;
  const uint64_t *stride = nullptr, *type_at = nullptr, *member_at = nullptr, *offset_at = nullptr;
  const bool exported = jvm.find(table, "gHotSpotVMStructs") && jvm.find(stride, "gHotSpotVMStructEntryArrayStride") &&
                        jvm.find(type_at, "gHotSpotVMStructEntryTypeNameOffset") &&
                        jvm.find(member_at, "gHotSpotVMStructEntryFieldNameOffset") &&
                        jvm.find(offset_at, "gHotSpotVMStructEntryOffsetOffset");
  if (!exported || !*table) return std::nullopt;
  for (Object entry = *table; field<const char*>(entry, *type_at); entry += *stride) {
    if (field<const char*>(entry, *type_at) == type && field<const char*>(entry, *member_at) == member) {
      return field<uint64_t>(entry, *offset_at);
    }
  }
  return std::nullopt;
}

// The JNIEnv is a member of the JavaThread, which HotSpot keeps under a pthread key. Returns 0 if there is none.
size_t distance_from_thread(const void* jni) {
  constexpr size_t too_far = 8192;
  size_t nearest = too_far;
  for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; ++key) {
    const size_t distance = reinterpret_cast<uintptr_t>(jni) - reinterpret_cast<uintptr_t>(pthread_getspecific(key));
    if (distance > 0) nearest = std::min(nearest, distance);
  }
  return nearest == too_far ? 0 : nearest;
}

}  // namespace

HotSpotThreads::HotSpotThreads(const ModuleSymbols& jvm)
    : state_offset_(offset_of(jvm, "JavaThread", "_thread_state")) {}

bool HotSpotThreads::is_in_native_code(const void* jni) const {
  if (!state_offset_) return true;
  if (jni_offset_ == 0) jni_offset_ = distance_from_thread(jni);
  const size_t jni_offset = jni_offset_;
  return jni_offset == 0 || field<int32_t>(static_cast<Object>(jni) - jni_offset, *state_offset_) == thread_in_native;
}

}  // namespace cudawatch::hosts
