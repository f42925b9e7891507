#include "core/model/uses.h"

#include <algorithm>
#include <bit>

namespace cudawatch {
namespace {

using Access = Use::Access;

constexpr size_t most_uses = 32768;
constexpr size_t most_uses_at_one_address = 64;

// A kernel's first few elements often keep their values, as with a[i] = i over zeros.
constexpr uint64_t unchanged_edge = 16;
constexpr uint64_t least_change_with_edge = 256;

// A write of less than this part of what a buffer holds is to a halo or a header.
constexpr uint64_t small_part = 8;

bool is_presumed(const Use& use) { return use.access == Access::given && !use.is_seen_to_write(); }
bool may_write_unseen(const Use& use) {
  return use.access == Access::given && !use.is_const && !(use.change && use.change->state == Change::State::known);
}

// The fewest of a change's bytes, or words, that can lie in a range.
int64_t least_within(const Change& change, uint64_t from, uint64_t to, uint64_t unit) {
  const auto units = [&](uint64_t begin, uint64_t end) { return (end + unit - 1) / unit - begin / unit; };
  const uint64_t outside = units(change.begin, change.end) - units(from, to);
  return static_cast<int64_t>(unit == 1 ? change.bytes : change.words) - static_cast<int64_t>(outside);
}

uint64_t unit_of(const Use& use) { return use.has_wide_elements ? 4 : 1; }

bool is_dense(const Use& use) {
  const Change& change = *use.change;
  return 4 * (use.has_wide_elements ? 4 * change.words : change.bytes) > 3 * (change.end - change.begin);
}

// Only the ends and the size of each change are known, so two that interleave cannot be told from two that collide
// unless they are too large to fit side by side.
Conflict between_changes(const Use& a, const Use& b) {
  const Change &x = *a.change, &y = *b.change;
  const uint64_t from = std::max(x.begin, y.begin), to = std::min(x.end, y.end);
  if (from >= to) return Conflict::none;
  const uint64_t unit = std::min(unit_of(a), unit_of(b));
  const auto room = static_cast<int64_t>((to + unit - 1) / unit - from / unit);
  if (x.begin / unit == y.begin / unit || (x.end - 1) / unit == (y.end - 1) / unit ||
      least_within(x, from, to, unit) + least_within(y, from, to, unit) > room) {
    return Conflict::certain;
  }
  return is_dense(a) && is_dense(b) ? Conflict::presumed : Conflict::untold;
}

Conflict change_against_exact(const Use& kernel, const Footprint& bytes) {
  const Change& change = *kernel.change;
  if (!bytes.touches(change.begin, change.end)) return Conflict::none;
  if (bytes.touches(change.begin, change.begin + 1) || bytes.touches(change.end - 1, change.end))
    return Conflict::certain;
  if (bytes.is_contiguous() && least_within(change, bytes.begin, bytes.end(), unit_of(kernel)) > 0)
    return Conflict::certain;
  return is_dense(kernel) ? Conflict::presumed : Conflict::untold;
}

// The kernel changed nothing there, so it reads, but which bytes is not known.
Conflict presumed_against_write(const Use& kernel, const Use& writer) {
  const uint64_t pointer = kernel.bytes.begin, end = kernel.bytes.end();
  uint64_t from = writer.bytes.begin, to = writer.bytes.end();
  if (writer.access == Access::given) {
    to = writer.change->end;
    from = writer.change->begin - (to - writer.change->begin >= least_change_with_edge ? unchanged_edge : 0);
  }
  if (to <= pointer || end <= from) return Conflict::none;
  if (pointer < from || (writer.access != Access::given && !writer.bytes.touches(pointer, pointer + 1)))
    return Conflict::untold;
  // Rows with gaps between them leave room for other streams' columns.
  const bool has_gaps = writer.access == Access::given ? 8 * writer.change->words < 3 * (to - writer.change->begin) / 2
                                                       : !writer.bytes.is_contiguous();
  const WriteHistory* history = kernel.history.get();
  if (!has_gaps && to >= end) return Conflict::certain;
  if (history == nullptr) return has_gaps ? Conflict::untold : Conflict::presumed;
  // A kernel that is given the start of a buffer with slices gets its offset from another argument.
  const bool has_slices = history->has_slices || small_part * (to - from) < history->end - history->begin;
  if (has_slices && (has_gaps || pointer == kernel.buffer.address)) return Conflict::untold;
  const bool has_nothing_else_to_read = from <= history->begin && history->end <= to;
  return has_nothing_else_to_read && kernel.is_const ? Conflict::certain : Conflict::presumed;
}

Conflict undoubted_conflict(const Use& a, const Use& b) {
  if (is_presumed(a) || is_presumed(b)) {
    const Use &kernel = is_presumed(a) ? a : b, &other = is_presumed(a) ? b : a;
    if (other.access != Access::reads && !is_presumed(other))
      return std::min(presumed_against_write(kernel, other), kernel.may_be_end ? Conflict::untold : Conflict::certain);
    return may_write_unseen(a) || may_write_unseen(b) ? Conflict::untold : Conflict::none;
  }
  if (a.change && b.change) return between_changes(a, b);
  if (a.change || b.change) return a.change ? change_against_exact(a, b.bytes) : change_against_exact(b, a.bytes);
  if (a.access == Access::reads && b.access == Access::reads) return Conflict::none;
  const std::optional<bool> shares = overlap(a.bytes, b.bytes);
  return !shares ? Conflict::untold : *shares ? Conflict::certain : Conflict::none;
}

// Whatever races with `earlier` races with `later` too, which follows it in the same stream.
bool makes_redundant(const Use& later, const Use& earlier) {
  if (later.bytes != earlier.bytes || later.is_doubtful > earlier.is_doubtful) return false;
  if (later.access == Access::writes || later.access == Access::frees) return true;
  return later.access == earlier.access && !earlier.is_awaited() && !earlier.is_seen_to_write();
}

bool repeats_change(const Use& later, const Use& earlier) {
  return later.is_seen_to_write() && earlier.is_seen_to_write() && later.change->begin <= earlier.change->begin &&
         earlier.change->end <= later.change->end;
}

}  // namespace

void WriteHistory::add(uint64_t from, uint64_t to, uint64_t start_of_buffer) {
  begin = std::min(begin, from);
  end = std::max(end, to);
  has_slices = has_slices || from > start_of_buffer + unchanged_edge;
}

Conflict conflict_of(const Use& a, const Use& b) {
  const Conflict conflict = undoubted_conflict(a, b);
  // A change is a fact, wherever the pointer was found. So is a use of a tensor whose memory is another's by now.
  const auto is_doubtful = [&](const Use& use) {
    return use.is_doubtful && !use.is_seen_to_write() &&
           (use.access == Access::given || a.tensor_birth == b.tensor_birth);
  };
  return is_doubtful(a) || is_doubtful(b) ? std::min(conflict, Conflict::presumed) : conflict;
}

bool Uses::add(const Use& use) {
  if (++added_ == most_uses) sweep();
  last_step_ = std::max(last_step_, use.work->at.point.step);
  auto& uses = by_length_[std::bit_ceil(use.bytes.end() - use.bytes.begin)];
  size_t kept = 0;
  for (auto [each, end] = uses.equal_range(use.bytes.begin); each != end;) {
    const auto next = std::next(each);
    const bool is_redundant = each->second.work->at.point.step <= retired_ || makes_redundant(use, each->second) ||
                              (next != end && repeats_change(next->second, each->second));
    kept += is_redundant ? 0 : 1;
    if (is_redundant) uses.erase(each);
    each = next;
  }
  const bool is_crowded = kept >= most_uses_at_one_address || uses.size() >= most_uses;
  if (is_crowded) uses.erase(kept > 0 ? uses.lower_bound(use.bytes.begin) : uses.begin());
  uses.emplace(use.bytes.begin, use);
  return !is_crowded;
}

void Uses::retire(uint64_t step) {
  retired_ = std::max(retired_, step);
  if (is_empty()) by_length_.clear();
}

void Uses::sweep() {
  added_ = 0;
  for (auto& [longest, uses] : by_length_)
    std::erase_if(uses, [&](const auto& each) { return each.second.work->at.point.step <= retired_; });
}

void Uses::forget(uint64_t begin, uint64_t end) {
  for (auto& [longest, uses] : by_length_) {
    for (auto each = uses.lower_bound(begin - std::min(begin, longest)); each != uses.end() && each->first < end;) {
      each = each->second.bytes.end() > begin ? uses.erase(each) : std::next(each);
    }
  }
}

}  // namespace cudawatch
