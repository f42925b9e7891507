#pragma once
// The process's one CUPTI subscription. CUPTI is loaded at run time and never unloaded. In a forked child it is not
// active, and the child must not subscribe or hand it over.
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cudawatch::cupti {

enum class Api { driver, runtime };

struct Event {
  Api api;
  uint32_t id;
  const char* name;
  bool entering;
  uint32_t correlation;  // the same on entering and leaving
  const void* parameters;
  int result;          // on leaving; 0 for a call that returns no status
  const char* symbol;  // the kernel's, in a runtime launch; may be null
};

using Listener = void (*)(const Event&) noexcept;
using Filter = bool (*)(Api api, uint32_t id, std::string_view name);

// Subscribes through the first of `libraries` that loads. Returns why not, or nothing.
std::string subscribe(const std::vector<std::string>& libraries, Listener listener, Filter wanted);

// These may be called from a callback.
void enable(Filter wanted);
void disable(Filter unwanted);

// Moves when callbacks are taken away, after which a call that was entered may not be seen to leave.
uint32_t generation();

// Ends the subscription, and prevents a later one. True if there was one.
bool hand_over();

bool is_active();

}  // namespace cudawatch::cupti
