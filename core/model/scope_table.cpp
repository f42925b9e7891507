#include "core/model/scope_table.h"

#include <cstring>

#include "core/hash.h"

namespace cudawatch {
namespace {

constexpr uint64_t one_holder = uint64_t{1} << 32;
// It has no id, so no reader takes it, and a holder, so no other writer does.
constexpr uint64_t being_written = one_holder;

size_t ring_place(ScopeId id) { return index_of(id) % caps::scopes; }

}  // namespace

ScopeRecord* ScopeTable::find(ScopeId id) const {
  if (id == ScopeId::none) return nullptr;
  ScopeSlab* slab = slabs_[ring_place(id) / ScopeSlab::size].load(std::memory_order_acquire);
  return slab != nullptr ? &slab->slots[ring_place(id) % ScopeSlab::size] : nullptr;
}

ScopeRecord& ScopeTable::slot_for(ScopeId id) {
  if (ScopeRecord* slot = find(id)) return *slot;
  const std::lock_guard lock(growing_);
  std::atomic<ScopeSlab*>& slab = slabs_[ring_place(id) / ScopeSlab::size];
  if (slab == nullptr) slab = journal_.add(*std::make_unique<ScopeSlab>());
  return slab.load()->slots[ring_place(id) % ScopeSlab::size];
}

ScopeId ScopeTable::add(std::string_view scope) {
  scope = scope.substr(0, ScopeRecord::most_bytes);
  if (scope.empty()) return ScopeId::none;
  // A loop's few ranges must not push out the scope of a launch that is stuck.
  const uint64_t hash = hash_bytes(scope);
  std::atomic<uint64_t>& repeat = repeats_[hash % repeats_.size()];
  if (const uint64_t known = repeat.load(std::memory_order_acquire);
      known >> 32 == hash >> 32 &&
      latest_.load(std::memory_order_relaxed) - static_cast<uint32_t>(known) < era_length) {
    return static_cast<ScopeId>(known);
  }
  for (;;) {
    const uint32_t number = ++latest_;
    if (number == 0) continue;
    ScopeRecord& slot = slot_for(ScopeId{number});
    const std::atomic_ref state(slot.state);
    if (uint64_t old = state.load(); old >= one_holder || !state.compare_exchange_strong(old, being_written)) continue;
    for (size_t at = 0; at <= scope.size(); at += sizeof(uint64_t)) {
      uint64_t word = 0;
      scope.copy(reinterpret_cast<char*>(&word), sizeof word, at);
      std::atomic_ref(slot.words[at / sizeof word]).store(word, std::memory_order_release);
    }
    state.store(number, std::memory_order_release);
    repeat.store(hash >> 32 << 32 | number, std::memory_order_release);
    return ScopeId{number};
  }
}

std::string ScopeTable::text_of(ScopeId id) const {
  ScopeRecord* slot = find(id);
  if (slot == nullptr) return {};
  ScopeRecord copy;
  for (size_t i = 0; i < copy.words.size(); ++i)
    copy.words[i] = std::atomic_ref(slot->words[i]).load(std::memory_order_acquire);
  // Read last, since an id never comes back to a slot that has lost it.
  copy.state = std::atomic_ref(slot->state).load();
  return copy.id() == id ? copy.text() : std::string();
}

ScopeId ScopeTable::hold(ScopeId id) {
  ScopeRecord* slot = find(id);
  if (slot == nullptr) return ScopeId::none;
  const std::atomic_ref state(slot->state);
  for (uint64_t old = state.load(); static_cast<ScopeId>(old) == id;) {
    const bool is_first = old < one_holder;
    if (is_first && held_ >= caps::held_scopes) break;
    if (!state.compare_exchange_weak(old, old + one_holder)) continue;
    if (is_first) ++held_;
    return id;
  }
  return ScopeId::none;
}

void ScopeTable::release(ScopeId held) {
  ScopeRecord* slot = find(held);
  if (slot != nullptr && (std::atomic_ref(slot->state) -= one_holder) < one_holder) --held_;
}

}  // namespace cudawatch
