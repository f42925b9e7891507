#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace cudawatch {

// The bytes of a strided tensor or a pitched copy: runs of equal length, repeated along up to three axes.
struct Footprint {
  struct Axis {
    uint64_t count = 1;
    uint64_t stride = 0;  // in bytes

    bool operator==(const Axis&) const = default;
  };

  // Strides are in elements. Empty if it takes more axes than there are.
  static std::optional<Footprint> of_tensor(uint64_t address, uint64_t element_bytes, std::span<const int64_t> sizes,
                                            std::span<const int64_t> strides);

  uint64_t runs() const { return axes[0].count * axes[1].count * axes[2].count; }
  uint64_t run_at(uint64_t index) const;
  uint64_t end() const { return run_at(runs() - 1) + run_bytes; }
  bool is_contiguous() const { return runs() == 1; }
  bool touches(uint64_t from, uint64_t to) const;

  bool operator==(const Footprint&) const = default;

  uint64_t begin = 0;
  uint64_t run_bytes = 0;
  std::array<Axis, 3> axes;  // the smallest stride first
};

// Whether they share a byte. Empty if they interleave in too many runs to tell.
std::optional<bool> overlap(const Footprint& a, const Footprint& b);

}  // namespace cudawatch
