#include "shim/stacks/scopes.h"

#include <pthread.h>

#include <span>

#include "core/model/spin_lock.h"
#include "core/scope.h"
#include "shim/stacks/autograd.h"
#include "shim/stacks/java_stack.h"
#include "shim/stacks/python_thread_name.h"

namespace cudawatch {
namespace {

constexpr const char* own_variable = "CUDAWATCH_SCOPE";
constexpr const char* pytest_variable = "PYTEST_CURRENT_TEST";

constinit SpinLock shared_parts_lock;
constinit ScopePart process_part, lent_part;

[[gnu::constructor]] void unlock_parts_in_children() {
  pthread_atfork(nullptr, nullptr, [] { shared_parts_lock.unlock(); });
}

void share(ScopePart& shared, const ScopePart& part) {
  const std::lock_guard lock(shared_parts_lock);
  if (shared.view() == part.view()) return;
  shared = part;
  ++Scopes::epoch;
}

void add_part(ScopePart& scope, std::string_view part) {
  if (part.empty()) return;
  if (!scope.view().empty()) scope.append(scope_separator);
  scope.append(part);
}

ScopePart thread_part(const ThreadScope& own) {
  ScopePart part = own.origin;
  for (const ThreadScope::Range& range : std::span(own.ranges).first(std::min(own.depth, own.ranges.size())))
    add_part(part, range.name.view());
  return part;
}

std::string_view value_of_variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

void name_thread(ThreadScope& own) {
  std::string name = hosts::python_thread_name();
  if (name.empty()) name = hosts::java_thread_name();
  if (!name.empty()) own.origin.append("thread " + name);
}

}  // namespace

void push_range(Thread& thread, uintptr_t domain, std::string_view name) {
  ThreadScope& own = thread.get<ThreadScope>();
  if (own.depth++ >= own.ranges.size()) return;
  ThreadScope::Range& range = own.ranges[own.depth - 1];
  range.domain = domain;
  range.name.clear();
  range.name.append(name);
  own.epoch = 0;
}

void pop_range(Thread& thread, uintptr_t domain) {
  ThreadScope& own = thread.get<ThreadScope>();
  if (own.depth > own.ranges.size()) return void(--own.depth);
  for (size_t i = own.depth; i > 0; --i) {
    if (own.ranges[i - 1].domain != domain) continue;
    std::copy(own.ranges.begin() + i, own.ranges.begin() + own.depth, own.ranges.begin() + i - 1);
    --own.depth;
    own.epoch = 0;
    return;
  }
}

bool is_scope_variable(std::string_view name) { return name == own_variable || name == pytest_variable; }

void read_scope_variables() {
  constexpr std::string_view usual_phase = " (call)";
  std::string_view test = value_of_variable(pytest_variable);
  if (test.ends_with(usual_phase)) test.remove_suffix(usual_phase.size());
  ScopePart part;
  add_part(part, value_of_variable(own_variable));
  add_part(part, test);
  share(process_part, part);
}

void lend_scope(bool lends) noexcept {
  const Thread* thread = lends ? Thread::existing() : nullptr;
  const ThreadScope* own = thread != nullptr ? thread->find<ThreadScope>() : nullptr;
  share(lent_part, own != nullptr ? thread_part(*own) : ScopePart());
}

ScopeId Scopes::renew(ThreadScope& own) {
  if (own.copied_epoch == 0) name_thread(own);
  if (own.copied_epoch != epoch) {
    const bool borrows = hosts::is_autograd_thread();
    const std::lock_guard lock(shared_parts_lock);
    own.copied_epoch = epoch;
    own.of_process = process_part;
    if (borrows) own.origin = lent_part;
  }
  BoundedText<ScopeRecord::most_bytes> scope;
  scope.append(own.of_process.view());
  if (const ScopePart part = thread_part(own); !part.view().empty()) {
    scope.append({&scope_divider, 1});
    scope.append(part.view());
  }
  own.id = table_.add(scope.view());
  own.epoch = own.copied_epoch;
  if (const uint32_t era = table_.era(); era_ != era && era_.exchange(era) != era) ++epoch;
  return own.id;
}

}  // namespace cudawatch
