#include "tests/hosts/stacks/probe.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "shim/stacks/host_stack.h"

namespace hosts = cudawatch::hosts;

namespace {

// Stands for a lock of CUDA's: a thread that the host stops while it reads its stack would keep exit waiting.
std::shared_mutex in_a_call;

std::string describe(const cudawatch::HostFrame& frame) {
  return "host\t" + frame.function + "\t" + frame.file + "\t" + std::to_string(frame.line) + "\n";
}

std::string describe(uintptr_t address) {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(address - 1), &info);
  return std::string("native\t") + (info.dli_fname ? info.dli_fname : "") + "\t" +
         (info.dli_sname ? info.dli_sname : "") + "\n";
}

const char* hand_over(std::string text) {
  thread_local std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

}  // namespace

std::string describe_stack(int native_limit) {
  std::vector<cudawatch::NativeFrame> native = cudawatch::native_frames();
  native.resize(std::min(native.size(), static_cast<size_t>(native_limit)));
  std::string text;
  for (const hosts::MergedFrame& frame : hosts::merge_frames(native)) {
    text += std::visit([](const auto& either) { return describe(either); }, frame);
  }
  return text;
}

double key_nanoseconds() {
  const std::shared_lock lock(in_a_call);
  constexpr int batch = 100;
  std::array<double, 301> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < batch; ++i) hosts::stack_key();
    time = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / batch;
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

// For ctypes.
#pragma GCC visibility push(default)
extern "C" {

const char* probe_discover() { return hand_over(hosts::discover()); }
const char* probe_stack(int native_limit) { return hand_over(describe_stack(native_limit)); }
uint64_t probe_key() { return hosts::stack_key().frames; }
double probe_key_nanoseconds() { return key_nanoseconds(); }

int probe_call_back(int (*callback)()) { return callback() + 1; }  // the sum keeps this frame on the stack

// As a program does that embeds Python.
int probe_call_back_twice(int (*callback)()) {
  const int first = callback();
  const int second = callback();  // the second call of Python
  return first + second;
}

uint64_t probe_key_on_new_thread() {
  uint64_t key = 1;
  std::thread([&] { key = hosts::stack_key().frames; }).join();
  return key;
}

[[noreturn]] void probe_for_ever() {
  for (;;) {
    hosts::stack_key();
    hosts::merge_frames({});
  }
}

// From an exit handler, when the host has shut down.
void probe_print_key_at_exit() {
  std::atexit([] {
    const std::lock_guard lock(in_a_call);
    std::printf("key at exit: %s\n", std::to_string(hosts::stack_key().frames).c_str());
  });
}
}
#pragma GCC visibility pop
