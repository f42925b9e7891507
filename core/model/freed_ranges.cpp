#include "core/model/freed_ranges.h"

#include "core/model/caps.h"

namespace cudawatch {

static_assert(caps::freed_ranges < UINT16_MAX);

void FreedRanges::count(const Buffer& buffer, int change) {
  const uint64_t first = buffer.address / granule;
  const uint64_t last = std::min((buffer.end() - 1) / granule, first + granules - 1);
  for (uint64_t i = first; i <= last; ++i) {
    std::atomic<uint16_t>& ranges = ranges_in_granule_[i % granules];
    ranges.store(static_cast<uint16_t>(ranges.load(std::memory_order_relaxed) + change), std::memory_order_relaxed);
  }
}

FreedRanges::Ranges::iterator FreedRanges::erase(Ranges::iterator range) {
  count(range->second, -1);
  return ranges_.take(range);
}

void FreedRanges::add(Buffer buffer) {
  buffer.release.number = frees() + 1;
  forget(buffer.address, buffer.bytes);
  ranges_.put(buffer.address, buffer);
  count(buffer, 1);
  if (buffer.address < lowest_) lowest_ = buffer.address;
  if (buffer.end() > highest_) highest_ = buffer.end();
  frees_.store(buffer.release.number, std::memory_order_release);

  ages_.emplace_back(buffer.address, buffer.release.number);
  if (ages_.size() <= caps::freed_ranges) return;
  const auto oldest = ranges_.find(ages_.front().first);
  if (oldest != ranges_.end() && oldest->second.release.number == ages_.front().second) erase(oldest);
  ages_.pop_front();
}

void FreedRanges::forget(uint64_t address, uint64_t bytes) {
  auto range = ranges_.upper_bound(address);
  if (range != ranges_.begin() && std::prev(range)->second.contains(address)) --range;
  while (range != ranges_.end() && range->first < address + bytes) range = erase(range);
}

const Buffer* FreedRanges::find(uint64_t pointer) const {
  const auto after = ranges_.upper_bound(pointer);
  return after != ranges_.begin() && std::prev(after)->second.contains(pointer) ? &std::prev(after)->second : nullptr;
}

}  // namespace cudawatch
