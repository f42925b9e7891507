#include "core/model/footprint.h"

#include <algorithm>
#include <vector>

namespace cudawatch {
namespace {

constexpr uint64_t most_runs_compared = 1 << 16;

// For the part that starts at `base` and has the first `depth` axes.
bool part_touches(const Footprint& footprint, size_t depth, uint64_t base, uint64_t from, uint64_t to) {
  if (depth == 0) return base < to && from < base + footprint.run_bytes;
  uint64_t span = footprint.run_bytes;
  for (size_t i = 0; i + 1 < depth; ++i) span += (footprint.axes[i].count - 1) * footprint.axes[i].stride;
  const auto [count, stride] = footprint.axes[depth - 1];
  uint64_t index = stride == 0 || from < base + span ? 0 : (from - base - span) / stride + 1;
  for (; index < count && base + index * stride < to; ++index) {
    if (part_touches(footprint, depth - 1, base + index * stride, from, to)) return true;
  }
  return false;
}

}  // namespace

std::optional<Footprint> Footprint::of_tensor(uint64_t address, uint64_t element_bytes, std::span<const int64_t> sizes,
                                              std::span<const int64_t> strides) {
  if (std::ranges::count(sizes, 0) > 0) return Footprint{address};
  std::vector<Axis> all;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] > 1 && strides[i] > 0) all.push_back({static_cast<uint64_t>(sizes[i]), strides[i] * element_bytes});
  }
  std::ranges::sort(all, {}, &Axis::stride);

  Footprint footprint{address, element_bytes};
  size_t used = 0;
  for (const Axis& axis : all) {
    if (used == 0 && axis.stride <= footprint.run_bytes) {
      footprint.run_bytes += (axis.count - 1) * axis.stride;
    } else if (used > 0 && axis.stride == footprint.axes[used - 1].count * footprint.axes[used - 1].stride) {
      footprint.axes[used - 1].count *= axis.count;
    } else if (used < footprint.axes.size()) {
      footprint.axes[used++] = axis;
    } else {
      return std::nullopt;
    }
  }
  return footprint;
}

uint64_t Footprint::run_at(uint64_t index) const {
  uint64_t address = begin;
  for (const Axis& axis : axes) {
    address += index % axis.count * axis.stride;
    index /= axis.count;
  }
  return address;
}

bool Footprint::touches(uint64_t from, uint64_t to) const {
  return run_bytes > 0 && from < to && part_touches(*this, axes.size(), begin, from, to);
}

std::optional<bool> overlap(const Footprint& a, const Footprint& b) {
  if (b.runs() < a.runs()) return overlap(b, a);
  if (!b.touches(a.begin, a.end())) return false;
  for (uint64_t run = 0; run < a.runs(); ++run) {
    if (run == most_runs_compared) return std::nullopt;
    const uint64_t from = a.run_at(run);
    if (b.touches(from, from + a.run_bytes)) return true;
  }
  return false;
}

}  // namespace cudawatch
