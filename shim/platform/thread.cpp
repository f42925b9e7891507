#include "shim/platform/thread.h"

#include <pthread.h>

#include <new>
#include <utility>

#include "cupti/subscription.h"

namespace cudawatch {
namespace {

// Trivial, so that it stays usable while the thread's destructors run and call CUDA.
struct Local {
  Thread* thread;
  unsigned depth;
};
thread_local Local local;

pthread_key_t key;
bool has_key = false;

void end_thread(void* thread) {
  local.thread = nullptr;
  delete static_cast<Thread*>(thread);
}

[[gnu::noinline]] Thread* make_thread() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { has_key = pthread_key_create(&key, end_thread) == 0; });
  local.thread = new (std::nothrow) Thread;
  if (has_key) pthread_setspecific(key, local.thread);
  if (local.thread == nullptr && Thread::on_failure != nullptr) {
    const ReentryGuard guard;
    Thread::on_failure(std::bad_alloc());
  }
  return local.thread;
}

}  // namespace

Thread* Thread::available() {
  const Local& state = local;
  if (state.depth > 0) return nullptr;
  return state.thread != nullptr ? state.thread : make_thread();
}

Thread* Thread::existing() { return local.thread; }

void Thread::abandon() {
  if (local.thread == nullptr) return;
  static Thread* volatile abandoned;  // keeps leak checkers quiet
  abandoned = std::exchange(local.thread, nullptr);
  if (has_key && abandoned != nullptr) pthread_setspecific(key, nullptr);
}

bool Thread::is_in_runtime_call() const {
  return runtime.name != nullptr && (!runtime.from_cupti || runtime.cupti_generation == cupti::generation());
}

ReentryGuard::ReentryGuard() : depth_(local.depth) {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  if (depth_++ == 0 && local.thread != nullptr) local.thread->cancel_state = cancel_state_;
}

ReentryGuard::~ReentryGuard() {
  --depth_;
  pthread_setcancelstate(cancel_state_, nullptr);
}

bool ReentryGuard::is_held() { return local.depth > 0; }
bool ReentryGuard::is_in_our_code() { return is_held() && (local.thread == nullptr || !local.thread->is_in_driver); }

InDriver::InDriver(Thread& thread) : thread_(thread) {
  thread_.is_in_driver = true;
  pthread_setcancelstate(thread_.cancel_state, nullptr);
}

InDriver::~InDriver() {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  thread_.is_in_driver = false;
}

}  // namespace cudawatch
