// Stand-ins for device code: the access that a test announces, and cudawatch's own kernels.
#include <cstring>

#include "core/element.h"
#include "shim/checks/guard/canary_kernel.h"
#include "shim/checks/nan/scan_kernel.h"
#include "shim/checks/nan/summary_kernel.h"
#include "shim/checks/races/compare_kernel.h"
#include "tests/sim/driver/state.h"

namespace sim {
namespace {

namespace canary = cudawatch::canary;
namespace compare = cudawatch::compare;
namespace scan = cudawatch::scan;
namespace summary = cudawatch::summary;
using cudawatch::tally::Tally;

struct Access {
  uint64_t address = 0;
  std::array<char, 8> bytes{};
  size_t size = 0;  // 0 for a read
};
thread_local Access next_access;

// A kernel reaches all of a block, not only the allocations in it. Null after a fault.
char* reach(uint64_t address, Context& context) {
  const auto after = driver().allocations.upper_bound(address);
  if (after != driver().allocations.begin()) {
    const Allocation& near = std::prev(after)->second;
    const uint64_t offset = address - (near.block->address ? near.block->address : near.address);
    if (offset < near.block->size && near.accessible) {
      return near.block->device ? near.block->contents() + offset : reinterpret_cast<char*>(address);
    }
  }
  raise_fault(context, CUDA_ERROR_ILLEGAL_ADDRESS);
  return nullptr;
}

void look_at_canaries(const canary::Job& job, Context& context) {
  uint32_t word = 1U << 31;
  for (size_t i = 0; i < job.ranges.size(); ++i) {
    for (uint64_t at = job.ranges[i].begin; at < job.ranges[i].end; ++at) {
      const char* byte = reach(at, context);
      if (byte == nullptr) return;
      if (static_cast<uint8_t>(*byte) != canary::pattern) word |= 1U << i;
    }
  }
  __atomic_store_n(&reinterpret_cast<canary::Reading*>(job.reading)->ready, word, __ATOMIC_RELEASE);
}

std::optional<scan::Sort> sort_of(uint64_t value, const scan::Range& range) {
  const uint64_t mask = UINT64_MAX >> (64 - 8 * range.element_bytes);
  const uint64_t magnitude = value & mask >> 1, exponent = range.exponents & mask;
  if (magnitude < exponent) return std::nullopt;
  if (magnitude == exponent) return scan::infinity;
  if (value == (cudawatch::poison_pattern * 0x0001'0001'0001'0001ULL & mask)) return scan::poison;
  return value == range.computed_nan ? scan::computed_nan : scan::other_nan;
}

void count_non_finite(const scan::Job& job, Context& context) {
  auto& reading = *reinterpret_cast<scan::Reading*>(job.reading);
  for (size_t i = 0; i < job.count; ++i) {
    const scan::Range& range = job.ranges[i];
    reading.ranges[i] = {};
    for (uint64_t at = range.begin; at < range.end; at += range.element_bytes) {
      const char* element = reach(at, context);
      if (element == nullptr) return;
      uint64_t value = 0;
      std::memcpy(&value, element, range.element_bytes);
      if (const auto sort = sort_of(value, range)) {
        scan::Tally& tally = reading.ranges[i][*sort];
        tally = {tally.count + 1, std::max(tally.first_inverted, ~at), at};
      }
    }
  }
  __atomic_store_n(&reading.ready, 1, __ATOMIC_RELEASE);
}

// These two are false after a fault.
bool add_up(const summary::Range& range, Tally& tally, Context& context) {
  for (uint64_t run = 0; run < range.vectors / range.vectors_per_run; ++run) {
    const uint64_t row = run / range.counts[0];
    const uint64_t begin = range.begin + run % range.counts[0] * range.strides[0] +
                           row % range.counts[1] * range.strides[1] + row / range.counts[1] * range.strides[2];
    for (uint64_t at = begin; at < begin + range.run_bytes; at += range.element_bytes) {
      const char* element = reach(at, context);
      if (element == nullptr) return false;
      uint64_t bits = 0;
      std::memcpy(&bits, element, range.element_bytes);
      bits <<= 64 - 8 * range.element_bytes;
      const uint32_t top = bits >> 32 | (static_cast<uint32_t>(bits) != 0 ? 1 : 0), magnitude = top & INT32_MAX;
      tally.sums[summary::checksum] += static_cast<uint32_t>((bits + at) * (2 * at + 1) >> 32) ^ top;
      if (magnitude < range.exponent) {
        tally.maxima = {std::max(tally.maxima[0], summary::key_of(top)),
                        std::max(tally.maxima[1], ~summary::key_of(top))};
      } else if (magnitude == range.exponent) {
        ++tally.sums[top == magnitude ? summary::plus_infinities : summary::minus_infinities];
      } else {
        const bool is_computed = magnitude == (range.exponent | range.exponent >> 1) ||
                                 top == (range.element_bytes == 2 ? 0x7fff0000 : 0x7fffffff);
        ++tally.sums[is_computed ? summary::computed_nans : summary::other_nans];
      }
    }
  }
  return true;
}

bool add_up(const compare::Range& range, Tally& tally, Context& context) {
  uint32_t last_half_word = UINT32_MAX;
  for (uint32_t offset = range.from; offset < range.to;) {
    // Neither side leaves its page within this.
    const auto left_in_page = [&](uint64_t base) { return 4096 - (base + offset) % 4096; };
    const auto length =
        std::min<uint32_t>(range.to - offset, std::min(left_in_page(range.base), left_in_page(range.copy)));
    const char *now = reach(range.base + offset, context), *then = reach(range.copy + offset, context);
    if (now == nullptr || then == nullptr) return false;
    for (uint32_t i = 0; i < length; ++i, ++offset) {
      if (now[i] == then[i]) continue;
      ++tally.sums[compare::bytes];
      if (std::exchange(last_half_word, offset / 4) != offset / 4) ++tally.sums[compare::half_words];
      tally.maxima = {std::max(tally.maxima[compare::first_inverted], ~offset), offset};
    }
  }
  return true;
}

template <class Job>
std::function<void()> tally_effect(void** arguments, Context* context) {
  return [=, job = *static_cast<const Job*>(arguments[0])] {
    for (const auto& range : job.ranges) {
      Tally tally{};
      if (range.end_block == 0 || !add_up(range, tally, *context)) return;
      Tally& result = reinterpret_cast<Tally*>(job.results)[range.slot];
      result.sums = tally.sums;
      result.maxima = tally.maxima;
      __atomic_store_n(&result.ready, 1, __ATOMIC_RELEASE);
    }
  };
}

}  // namespace

std::function<void()> own_kernel_effect(const Function& function, void** arguments) {
  Context* context = function.context.get();
  if (function.kernel->code.name == canary::kernel_name) {
    return [=, job = *static_cast<const canary::Job*>(arguments[0])] { look_at_canaries(job, *context); };
  }
  if (function.kernel->code.name == scan::kernel_name) {
    return [=, job = *static_cast<const scan::Job*>(arguments[0])] { count_non_finite(job, *context); };
  }
  if (function.kernel->code.name == summary::kernel_name) return tally_effect<summary::Job>(arguments, context);
  if (function.kernel->code.name == compare::kernel_name) return tally_effect<compare::Job>(arguments, context);
  return nullptr;
}

std::function<void()> announced_effect(const Function& function) {
  if (next_access.address == 0) return nullptr;
  return [context = function.context.get(), access = std::exchange(next_access, {})] {
    if (char* target = reach(access.address, *context)) std::memcpy(target, access.bytes.data(), access.size);
  };
}

}  // namespace sim

SIM_EXPORT void simulator_next_access(const void* address, const void* bytes, size_t size) {
  sim::next_access = {reinterpret_cast<uint64_t>(address), {}, size};
  std::copy_n(static_cast<const char*>(bytes), size, sim::next_access.bytes.data());
}
