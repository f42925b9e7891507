// Stand-ins for device code: the access that a test announces, and cudawatch's own two kernels.
#include <cstring>

#include "core/element.h"
#include "shim/checks/guard/canary_kernel.h"
#include "shim/checks/nan/scan_kernel.h"
#include "tests/sim/driver/state.h"

namespace sim {
namespace {

namespace canary = cudawatch::canary;
namespace scan = cudawatch::scan;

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

}  // namespace

std::function<void()> own_kernel_effect(const Function& function, void** arguments) {
  Context* context = function.context.get();
  if (function.kernel->code.name == canary::kernel_name) {
    return [=, job = *static_cast<const canary::Job*>(arguments[0])] { look_at_canaries(job, *context); };
  }
  if (function.kernel->code.name == scan::kernel_name) {
    return [=, job = *static_cast<const scan::Job*>(arguments[0])] { count_non_finite(job, *context); };
  }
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
