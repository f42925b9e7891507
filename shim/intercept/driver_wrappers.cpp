// Makes the wrappers and the rows from the table in decode/calls.inc.
#include "shim/intercept/driver_wrappers.h"

#include <algorithm>

#include "shim/decode/decoders.h"
#include "shim/intercept/arch.h"
#include "shim/platform/callback_switches.h"
#include "shim/platform/symbols.h"

// CUPTI has no struct for a call without parameters.
struct cuCtxSynchronize_params {};

namespace cudawatch {
namespace {

// The table is included once for each use, which defines ROW(symbol, the call whose parameters it has, its event).
#define X(name, ...) ROW(name, name, __VA_ARGS__)
#define T(name, suffix, ...) ROW(name, name, __VA_ARGS__) ROW(name##suffix, name, __VA_ARGS__)

enum Index : size_t {
#define ROW(symbol, ...) index_##symbol,
#include "shim/decode/calls.inc"
#undef ROW
  row_count
};

namespace decoders {

using namespace decode;
using namespace event;

#define ROW(symbol, base, ...)                                                                                        \
  auto decode_##symbol(const void* parameters) {                                                                      \
    [[maybe_unused]] const auto& p = *static_cast<const base##_params*>(parameters);                                  \
    [[maybe_unused]] const StreamOf stream{index_##symbol == index_##base ? CU_STREAM_LEGACY : CU_STREAM_PER_THREAD}; \
    return __VA_ARGS__;                                                                                               \
  }
#include "shim/decode/calls.inc"
#undef ROW

}  // namespace decoders

template <auto decode>
constexpr Row row_for(std::string_view name, uint32_t callback) {
  Row row{.name = name, .callback = callback};
  row.handle = [](Watch& watch, Call& call, const void* parameters, Forwarder forwarder) {
    watch.handle(call, decode(parameters), forwarder);
  };
  if constexpr (std::is_same_v<decltype(decode(nullptr)), event::Free>) {
    row.announce = [](Watch& watch, Call& call, const void* parameters, Forwarder) {
      watch.handle(call, event::AnnounceFree{decode(parameters)});
    };
  }
  return row;
}

constexpr Row rows[] = {
#define ROW(symbol, ...) row_for<decoders::decode_##symbol>(#symbol, CUPTI_DRIVER_TRACE_CBID_##symbol),
#include "shim/decode/calls.inc"
#undef ROW
};

// A call by symbol goes on to the next definition, which may be another tool's. One through an address that was asked
// of libcuda goes to libcuda.
enum Route : size_t { by_symbol, by_address };
std::array<std::array<std::atomic<void*>, row_count>, 2> targets;

[[gnu::noinline]] void* find_target(Route route, size_t index) {
  const char* name = rows[index].name.data();
  return targets[route][index] = route == by_symbol ? next_symbol(name, "libcuda.", nullptr) : driver_symbol(name);
}

template <size_t index, Route route, class Parameters, class Function>
struct Wrapper;

template <size_t index, Route route, class Parameters, class... Arguments>
struct Wrapper<index, route, Parameters, CUresult(Arguments...)> {
  static CUresult enter(Arguments... arguments) {
    void* target = targets[route][index].load(std::memory_order_relaxed);
    if (target == nullptr && (target = find_target(route, index)) == nullptr) return CUDA_ERROR_NOT_FOUND;
    const auto forward = [&] { return reinterpret_cast<CUresult (*)(Arguments...)>(target)(arguments...); };
    const Parameters parameters{arguments...};
    if constexpr (index == index_cuGetProcAddress || index == index_cuGetProcAddress_v2) {
      // Going by the address that the driver chose makes versions and stream flags its business.
      const CUresult result = forward();
      if (result != CUDA_SUCCESS || parameters.pfn == nullptr || ReentryGuard::is_held()) return result;
      note_lookup(parameters.symbol, parameters.cudaVersion);
      if (void* wrapper = wrapper_for(*parameters.pfn)) *parameters.pfn = wrapper;
      return result;
    } else {
      if constexpr (index == index_cuInit) note_lookups_ended();
      const auto invoke = [](const void* closure) { return (*static_cast<decltype(&forward)>(closure))(); };
      return intercept(rows[index], &parameters, {invoke, &forward});
    }
  }
};

#define WRAPPER(symbol, base, route) &Wrapper<index_##symbol, route, base##_params, decltype(::base)>::enter

void* const address_wrappers[] = {
#define ROW(symbol, base, ...) reinterpret_cast<void*>(WRAPPER(symbol, base, by_address)),
#include "shim/decode/calls.inc"
#undef ROW
};

}  // namespace

#define ROW(symbol, base, ...) CUDAWATCH_EXPORT_AS(symbol, WRAPPER(symbol, base, by_symbol));
#include "shim/decode/calls.inc"
#undef ROW
#undef T
#undef X

const Row* row_named(std::string_view symbol) {
  const Row* row = std::find_if(std::begin(rows), std::end(rows), [&](const Row& each) { return each.name == symbol; });
  return row != std::end(rows) ? row : nullptr;
}

const Row* row_with_callback(uint32_t id) {
  static constexpr auto by_id = [] {
    std::array<const Row*, std::ranges::max(rows, {}, &Row::callback).callback + 1> table{};
    for (const Row& row : rows) {
      if (!row.name.starts_with("cuGetProcAddress")) table[row.callback] = &row;
    }
    return table;
  }();
  return id < by_id.size() ? by_id[id] : nullptr;
}

void* wrapper_for(void* function) {
  static std::atomic<bool> all_found = false;
  if (function == nullptr) return nullptr;
  if (!all_found) {
    if (find_target(by_address, index_cuInit) == nullptr) return nullptr;
    for (size_t index = 0; index < row_count; ++index) find_target(by_address, index);
    all_found = true;
  }
  for (size_t index = 0; index < row_count; ++index) {
    if (targets[by_address][index].load(std::memory_order_relaxed) == function) return address_wrappers[index];
  }
  return nullptr;
}

}  // namespace cudawatch
