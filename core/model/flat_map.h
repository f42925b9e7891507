#pragma once
#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/hash.h"

namespace cudawatch {

// A map from addresses in one array, so that a lookup in cold caches misses once rather than three times. Adding or
// erasing an entry moves others.
template <class Value>
class FlatMap {
 public:
  const Value* find(uint64_t key) const {
    if (slots_.empty()) return nullptr;
    const Slot& slot = slots_[place_of(key)];
    return slot.is_used ? &slot.value : nullptr;
  }
  Value* find(uint64_t key) { return const_cast<Value*>(std::as_const(*this).find(key)); }

  // The key must not be there.
  void add(uint64_t key, const Value& value) {
    if (++size_ * 4 > slots_.size() * 3) grow();
    slots_[place_of(key)] = {key, value, true};
  }

  // The key must be there.
  void erase(uint64_t key) {
    size_t hole = place_of(key);
    for (size_t at = next(hole); slots_[at].is_used; at = next(at)) {
      if (wrap(at - home_of(slots_[at].key)) >= wrap(at - hole)) slots_[std::exchange(hole, at)] = slots_[at];
    }
    slots_[hole].is_used = false;
    --size_;
  }

  size_t size() const { return size_; }

  template <class Wanted>
  std::vector<Value> values_where(Wanted wanted) const {
    std::vector<Value> found;
    for (const Slot& slot : slots_) {
      if (slot.is_used && wanted(slot.value)) found.push_back(slot.value);
    }
    return found;
  }

 private:
  struct Slot {
    uint64_t key = 0;
    Value value{};
    bool is_used = false;
  };

  size_t wrap(size_t place) const { return place & (slots_.size() - 1); }
  size_t next(size_t place) const { return wrap(place + 1); }
  size_t home_of(uint64_t key) const { return wrap(hash_of(key) >> 32); }

  size_t place_of(uint64_t key) const {
    size_t place = home_of(key);
    while (slots_[place].is_used && slots_[place].key != key) place = next(place);
    return place;
  }

  [[gnu::cold]] void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::max<size_t>(16, 2 * slots_.size())));
    for (const Slot& slot : old) {
      if (slot.is_used) slots_[place_of(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_;
  size_t size_ = 0;
};

}  // namespace cudawatch
