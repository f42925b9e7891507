#include "shim/checks/poison.h"
#include "core/topics.h"

namespace cudawatch {
namespace {

constexpr SkipReason too_large{topics::poison_managed, "managed buffer was", "managed buffers were",
                               "not poisoned: filling that much would crowd the device"};

// The pattern keeps to even addresses, wherever the buffer starts and ends.
CUresult fill(const Buffer& buffer, CUstream stream) {
  const uint64_t begin = buffer.address + buffer.address % 2, end = buffer.end() - buffer.end() % 2;
  CUresult result = CUDA_SUCCESS;
  if (begin < end) result = driver.cuMemsetD16Async(begin, poison_pattern, (end - begin) / 2, stream);
  if (result == CUDA_SUCCESS && buffer.address < begin) {
    result = driver.cuMemsetD8Async(buffer.address, poison_pattern >> 8, 1, stream);
  }
  if (result == CUDA_SUCCESS && end < buffer.end())
    result = driver.cuMemsetD8Async(end, poison_pattern & 0xff, 1, stream);
  return result;
}

// Managed memory takes no room until it is touched, and a program may ask for more than there is.
bool would_crowd(const Buffer& buffer) {
  size_t free_bytes = 0, total_bytes = 0;
  return buffer.kind == Kind::managed && driver.cuMemGetInfo_v2(&free_bytes, &total_bytes) == CUDA_SUCCESS &&
         buffer.bytes > free_bytes / 2;
}

}  // namespace

void Poison::after(Call&, const event::Allocate& allocate) {
  const NewAllocation& made = allocate.made;
  if (!allocate.made_device_buffer() || made.bytes == 0 || breaker_.has_tripped()) return;
  if (is_nvidia_library(stacks_.origin(made.stack).owner)) return;
  const Buffer buffer{made.address, made.bytes, made.kind};
  const RelaxedCapture relaxed;
  if (would_crowd(buffer)) return skipped_.count(too_large);
  const auto queue = [&](CUstream stream) { return fill(buffer, stream); };
  breaker_.passes(allocate.stream ? queue(*allocate.stream) : contexts_.at(*allocate.context)->side.run(queue),
                  "filling a buffer");
}

void Poison::on(const event::ContextClosing& closing) {
  contexts_.remove(closing.context.serial);
  skipped_.restate();
}

}  // namespace cudawatch
