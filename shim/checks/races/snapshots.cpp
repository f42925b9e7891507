#include "shim/checks/races/snapshots.h"

#include "core/text.h"
#include "shim/checks/probe/whereabouts.h"

namespace cudawatch {
namespace {

// The copies take the device's memory, and the pool keeps that much between waits.
constexpr uint64_t most_bytes_of_a_launch = 256 * MiB;

// Copies are fastest between addresses that are aligned alike.
constexpr uint64_t copy_alignment = 256;

void lose(const Use& use) { use.change->state = Change::State::unknown; }

}  // namespace

CUresult Snapshots::load() {
  if (const CUresult failure = kernel_.load()) return failure;
  return made_pool_.get([&] {
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, context_.device};
    if (const CUresult failure = driver.cuMemPoolCreate(&pool_, &properties)) return failure;
    // To reuse memory, the driver would otherwise make one of the program's streams wait for another.
    uint64_t no = 0, kept = most_bytes_of_a_launch;
    driver.cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &no);
    return driver.cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept);
  });
}

// A pool outlives its context.
void Snapshots::unload(bool is_gone) {
  if (!is_gone) kernel_.unload();
  if (pool_ != nullptr) driver.cuMemPoolDestroy(pool_);
}

// A kernel may be given a pointer that it never follows, so ours must make sure for itself. The host may be writing
// managed memory, and what merely looks like a pointer may belong to a stream that is about to unmap it.
bool Snapshots::is_in_reach(const Use& use) const {
  const Kind kind = use.buffer.kind;
  if ((use.is_doubtful || use.may_be_end) && (kind == Kind::pooled || kind == Kind::virtual_memory)) return false;
  const Whereabouts memory = whereabouts_of(use.bytes.begin);
  return memory.is_in_reach_of(context_) && memory.type == CU_MEMORYTYPE_DEVICE && memory.is_managed == 0;
}

void Snapshots::choose(std::vector<Use>& uses) const {
  uint64_t bytes = 0;
  for (Use& use : uses) {
    if (use.is_const || bytes + use.bytes.run_bytes > most_bytes_of_a_launch || !is_in_reach(use)) continue;
    bytes += use.bytes.run_bytes;
    use.change = std::make_shared<Change>();
  }
}

Snapshots::Taken Snapshots::take(CUstream stream, std::vector<Use> uses) const {
  Taken taken{.uses = std::move(uses)};
  uint64_t bytes = 0;
  for (const Use& use : taken.uses) {
    const uint64_t from = use.bytes.begin % compare::word_bytes, to = from + use.bytes.run_bytes;
    const uint64_t base = use.bytes.begin - from, copy = bytes + base % copy_alignment;
    taken.ranges.push_back({0, static_cast<uint32_t>((to - 1) / tally::bytes_per_block + 1), base, copy,
                            static_cast<uint32_t>(from), static_cast<uint32_t>(to)});
    bytes = (copy + to + copy_alignment - 1) / copy_alignment * copy_alignment;
  }
  if (bytes == 0) return {};
  CUresult result = driver.cuMemAllocFromPoolAsync(&taken.copies, bytes, pool_, stream);
  for (compare::Range& range : taken.ranges) {
    range.copy += taken.copies;
    if (result == CUDA_SUCCESS)
      result =
          driver.cuMemcpyDtoDAsync_v2(range.copy + range.from, range.base + range.from, range.to - range.from, stream);
  }
  taken.is_whole = result == CUDA_SUCCESS;
  return taken;
}

CUresult Snapshots::compare(CUstream stream, Taken taken, bool is_wanted) {
  CUresult result = CUDA_SUCCESS;
  is_wanted = is_wanted && taken.is_whole && kernel_.free_slots() >= taken.ranges.size();
  if (is_wanted) {
    for (compare::Range& range : taken.ranges) range.slot = kernel_.take_slot();
    result = kernel_.read(stream, taken.ranges);
  }
  for (size_t i = 0; i < taken.uses.size(); ++i) {
    Use& use = taken.uses[i];
    if (!is_wanted || result != CUDA_SUCCESS) {
      lose(use);
    } else {
      auto& queue = pending_[use.work->at.point.stream];
      queue.push_back({taken.ranges[i].slot, taken.ranges[i].base, std::move(use)});
    }
  }
  if (taken.copies != 0) driver.cuMemFreeAsync(taken.copies, stream);
  return result;
}

bool Snapshots::collect() {
  for (auto& [stream, queue] : pending_) {
    for (; !queue.empty() && kernel_.is_ready(queue.front().slot); queue.pop_front()) {
      const auto& [slot, base, use] = queue.front();
      const tally::Tally& tally = kernel_.at(slot);
      if (use.is_awaited()) {
        *use.change = {Change::State::known, base + ~tally.maxima[compare::first_inverted],
                       base + tally.maxima[compare::last] + 1, tally.sums[compare::bytes],
                       tally.sums[compare::half_words]};
      }
      if (use.change->is_write()) use.history->add(use.change->begin, use.change->end, use.buffer.address);
      kernel_.give_back(slot);
    }
  }
  std::erase_if(pending_, [](const auto& each) { return each.second.empty(); });
  return pending_.empty();
}

void Snapshots::give_up() {
  for (const auto& [stream, queue] : pending_) {
    for (const Pending& pending : queue) lose(pending.use);
  }
}

}  // namespace cudawatch
