#pragma once
#include <array>
#include <atomic>
#include <mutex>

#include "core/journal/writer.h"
#include "core/model/caps.h"

namespace cudawatch {

// The latest scopes, in a ring in the journal. A launch needs its scope only until it has finished, so the oldest is
// overwritten, unless an allocation holds it. It locks only to add a slab, while the ring is still growing.
class ScopeTable {
 public:
  explicit ScopeTable(Journal& journal) : journal_(journal) {}

  // An id outlasts the era in which it was given out, and the next one.
  ScopeId add(std::string_view scope);
  uint32_t era() const { return latest_.load(std::memory_order_relaxed) / era_length; }

  // Empty once it has been overwritten.
  std::string text_of(ScopeId id) const;

  // Keeps a scope until release(). Gives `none` if it is gone, or if too many are kept.
  ScopeId hold(ScopeId id);
  void release(ScopeId held);

 private:
  static constexpr uint32_t era_length = caps::scopes / 4;

  ScopeRecord* find(ScopeId id) const;
  ScopeRecord& slot_for(ScopeId id);

  Journal& journal_;
  std::atomic<uint32_t> latest_ = 0;
  std::atomic<size_t> held_ = 0;
  std::array<std::atomic<uint64_t>, 256> repeats_{};  // the top half of a hash, and its id
  std::mutex growing_;
  std::array<std::atomic<ScopeSlab*>, caps::scopes / ScopeSlab::size> slabs_{};
};

}  // namespace cudawatch
