#pragma once
#include <cstddef>

namespace cudawatch::hosts {

// An object of the host's, whose type we know only as offsets.
using Object = const std::byte*;

// Atomic and in order, since other threads of the host may be writing the field.
template <class Field>
Field field(Object object, size_t offset) {
  return __atomic_load_n(reinterpret_cast<const Field*>(object + offset), __ATOMIC_ACQUIRE);
}

}  // namespace cudawatch::hosts
