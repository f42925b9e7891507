#pragma once
#include <cstddef>
#include <cstdint>

namespace cudawatch {

// Each id counts from 1 in the order its records stand in the journal.
enum class ModuleId : uint32_t { none };
enum class HostFrameId : uint32_t { none };
enum class StackId : uint32_t { none };
enum class ContextId : uint32_t { none };
enum class KernelId : uint32_t { none };
enum class SiteId : uint32_t { none };

// Counts from 1 too, but its record is overwritten in time; see model/scope_table.h.
enum class ScopeId : uint32_t { none };

template <class Id>
constexpr size_t index_of(Id id) {
  return static_cast<size_t>(id) - 1;
}

template <class Id>
constexpr Id id_at(size_t index) {
  return static_cast<Id>(index + 1);
}

template <class Id, class Items>
bool is_in(Id id, const Items& items) {
  return index_of(id) < items.size();
}

template <class Id, class Items>
bool is_none_or_in(Id id, const Items& items) {
  return id == Id::none || is_in(id, items);
}

}  // namespace cudawatch
