#include "shim/checks/races/pinned_sources.h"

#include "core/hash.h"
#include "core/text.h"
#include "shim/platform/modules.h"

namespace cudawatch {
namespace {

constexpr size_t most_sources = 256;

// A larger source is sampled, which finds a buffer that is filled again but may miss one changed value.
constexpr uint64_t most_bytes_hashed = 256 * KiB;
constexpr uint64_t sample_bytes = 256;

uint64_t hash_of_contents(const Footprint& bytes) {
  const uint64_t total = bytes.runs() * bytes.run_bytes;
  const uint64_t least_step = total > most_bytes_hashed ? total / (most_bytes_hashed / sample_bytes) : 0;
  uint64_t hash = 0;
  for (uint64_t offset = 0; offset < total;) {
    const uint64_t in_run = offset % bytes.run_bytes, length = std::min(sample_bytes, bytes.run_bytes - in_run);
    hash = hash_bytes({reinterpret_cast<const char*>(bytes.run_at(offset / bytes.run_bytes) + in_run), length}, hash);
    offset += std::max(length, least_step);
  }
  return hash;
}

// The program owns registered memory, and may have unmapped it.
bool is_still_there(const Use& use) {
  return use.buffer.kind != Kind::registered || (is_readable(use.bytes.begin) && is_readable(use.bytes.end() - 1));
}

}  // namespace

void PinnedSources::add(const Use& source) {
  if (source.bytes.end() > source.buffer.end() || !is_still_there(source)) return;
  if (sources_.size() == most_sources) sources_.pop_front();
  sources_.push_back({source, hash_of_contents(source.bytes)});
}

std::optional<Use> PinnedSources::release(const std::function<bool(const Use&)>& is_due) {
  std::optional<Use> changed;
  std::erase_if(sources_, [&](const Source& source) {
    if (!is_due(source.use)) return false;
    if (!changed && !source.use.work->is_refused && is_still_there(source.use) &&
        hash_of_contents(source.use.bytes) != source.hash) {
      changed = source.use;
    }
    return true;
  });
  return changed;
}

}  // namespace cudawatch
