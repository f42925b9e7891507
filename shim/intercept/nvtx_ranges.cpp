// NVTX's pushed ranges, which become part of the scope.
#include <cstring>
#include <set>

#include "core/unicode.h"
#include "shim/intercept/nvtx_abi.h"
#include "shim/platform/locked.h"
#include "shim/platform/modules.h"
#include "shim/process/lifetime.h"

namespace cudawatch {
namespace {

constexpr uintptr_t default_domain = 0;
constexpr size_t longest_name = 256;  // more than a range keeps, so that a longer one is seen to be cut

std::string_view name_text(const char* name) {
  return name != nullptr ? std::string_view(name, strnlen(name, longest_name)) : "";
}

std::string name_text(const wchar_t* name) {
  std::string converted;
  for (; name != nullptr && *name != 0 && converted.size() < longest_name; ++name)
    append_utf8(converted, static_cast<char32_t>(*name));
  return converted;
}

const char* keep_name(std::string_view name) {
  const NoFork no_fork;
  static auto* const all = new Locked<std::set<std::string, std::less<>>>;
  const auto kept = all->lock();
  if (const auto known = kept->find(name); known != kept->end()) return known->c_str();
  return kept->size() < caps::registered_names ? kept->emplace(name).first->c_str() : nullptr;
}

// The handle of a domain or a string is the address of its name.
template <class Character>
const char* create_domain(const Character* name) {
  const char* handle = nullptr;
  as_our_own([&] { handle = keep_name(name_text(name)); });
  return handle;
}

template <class Character>
const char* register_string(uintptr_t /*domain*/, const Character* name) {
  return create_domain(name);
}

// The program gets what it would with no tool, rather than the depth.
template <class Change>
int change_ranges(Change change) {
  if (Thread* thread = Thread::available()) as_our_own([&] { change(*thread); });
  return nvtx::no_push_pop_tracking;
}

template <class Character>
int push_named(uintptr_t domain, const Character* name) {
  return change_ranges([&](Thread& thread) { push_range(thread, domain, name_text(name)); });
}

int push_in_domain(uintptr_t domain, const nvtx::Event* event) {
  const int32_t type = event != nullptr && event->struct_bytes >= sizeof *event ? event->message_type : 0;
  if (type == nvtx::wide_message) return push_named(domain, static_cast<const wchar_t*>(event->message));
  const bool is_text = type == nvtx::ascii_message || type == nvtx::registered_message;
  return push_named(domain, is_text ? static_cast<const char*>(event->message) : "");
}

int pop_in_domain(uintptr_t domain) {
  return change_ranges([&](Thread& thread) { pop_range(thread, domain); });
}

template <class Character>
int push_plain(const Character* name) {
  return push_named(default_domain, name);
}
int push_event(const nvtx::Event* event) { return push_in_domain(default_domain, event); }
int pop_plain() { return pop_in_domain(default_domain); }

}  // namespace
}  // namespace cudawatch

// Each module that uses NVTX calls this once. NVTX turns the functions that are left into no-ops.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(const void* (*export_table)(uint32_t)) {
  using namespace cudawatch;
  const auto* callbacks = static_cast<const nvtx::Callbacks*>(export_table(nvtx::callbacks_table));
  if (callbacks == nullptr) return 0;
  const auto fill = [&](nvtx::CoreFunction place, auto* function) {
    void*** slots = nullptr;
    unsigned count = 0;
    if (callbacks->function_table(place.module, &slots, &count) != 0 && place.id < count && slots[place.id] != nullptr)
      __atomic_store_n(slots[place.id], reinterpret_cast<void*>(function), __ATOMIC_RELEASE);
  };
  fill(nvtx::range_pop, pop_plain);
  fill(nvtx::range_push_a, push_plain<char>);
  fill(nvtx::range_push_w, push_plain<wchar_t>);
  fill(nvtx::range_push_ex, push_event);
  fill(nvtx::domain_range_pop, pop_in_domain);
  fill(nvtx::domain_range_push_ex, push_in_domain);
  fill(nvtx::register_string_a, register_string<char>);
  fill(nvtx::register_string_w, register_string<wchar_t>);
  fill(nvtx::domain_create_a, create_domain<char>);
  fill(nvtx::domain_create_w, create_domain<wchar_t>);
  return 1;
}
