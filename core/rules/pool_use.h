#pragma once
// What the inside of a framework's pool says about a shortage.
#include "core/rules/device_use.h"

namespace cudawatch::rules {

// A reason why a request failed.
struct Cause {
  std::string_view name;
  uint64_t weight = 0;  // the bytes it accounts for
  std::string why;
  std::string hint;
  std::optional<RelatedStack> leak;  // of tensors
};

inline constexpr std::string_view too_large = "too large for this card";

// Each is empty unless it would alone have freed `shortfall`.
std::optional<Cause> leak_in(const PoolUse& pool, uint64_t shortfall);
std::optional<Cause> fragmentation_in(const PoolUse& pool, uint64_t request, uint64_t shortfall);
std::optional<Cause> idle_memory_in(const PoolUse& pool, uint64_t shortfall);  // for a request from outside the pool

Cause step_too_large(const PoolUse& pool);

// The verdict's last line, and the place of a leak.
void add_verdict(Finding& finding, const Cause& cause);

// How full the pool is, and the lines whose tensors fill it.
void add_pool_breakdown(Finding& finding, const PoolUse& pool, const StackTable& stacks);

}  // namespace cudawatch::rules
