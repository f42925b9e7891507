#include "shim/checks/copy_bounds.h"

#include "core/rules/pointers.h"
#include "core/topics.h"
#include "shim/checks/copy_arguments.h"
#include "shim/checks/guard/guards.h"

namespace cudawatch {

std::optional<Buffer> CopyBounds::overrun_buffer(const event::Range& range, bool refused) const {
  std::optional<Buffer> buffer = memory_.live_at(range.pointer);
  // The runtime does a 3D memset a slice at a time, so the slice too many starts just past the buffer.
  if (!buffer && refused) buffer = memory_.live_at(range.pointer - 1);
  if (!buffer || range.bytes <= buffer->end() - range.pointer) return std::nullopt;
  // Mappings may adjoin, and pinned memory may adjoin the heap. There only the driver knows.
  if (buffer->kind == Kind::virtual_memory && (!refused || memory_.live_at(buffer->end()))) return std::nullopt;
  return is_on_host(buffer->kind) && !refused ? std::nullopt : buffer;
}

std::optional<Buffer> CopyBounds::stale_buffer(const event::Range& range, bool refused) const {
  // A context's end gives its addresses back to the host, so their being in use again says nothing for a side that
  // was meant to be on the device.
  if (refused && range.said == Space::device) {
    const std::optional<Buffer> buffer = memory_.freed_at(range.pointer);
    if (buffer && buffer->went_with_its_context() && space_of(range.pointer) != Space::device) return buffer;
  }
  return freed_.freed_buffer_at(range.pointer);
}

// The driver sees a guarded buffer's whole pages, so it would let through what it refuses unwatched.
void CopyBounds::before(Call& call, const event::Copy& copy) {
  if (guards_ == nullptr || !call.is_wrapped()) return;
  for (const event::Range& side : {copy.destination, copy.source}) {
    if (side.bytes > 0 && guards_->owns(side.pointer) &&
        (overrun_buffer(side, false) || memory_.freed_at(side.pointer))) {
      call.answer(CUDA_ERROR_INVALID_VALUE);
    }
  }
}

void CopyBounds::after(Call& call, const event::Copy& copy) {
  if (!call.succeeded() && call.result() != CUDA_ERROR_INVALID_VALUE) return;
  examine(call, topics::destination, copy.destination, copy.stream);
  examine(call, topics::source, copy.source, copy.stream);
}

void CopyBounds::examine(Call& call, std::string_view role, const event::Range& range, CUstream stream) {
  if (range.bytes == 0 || call.is_explained()) return;
  const auto transfer = [&] {
    return rules::Transfer{call.api(), role, range.pointer, range.bytes, range.element_bytes, call.stack()};
  };
  if (const std::optional<Buffer> freed = stale_buffer(range, !call.succeeded())) {
    // A captured copy runs later, when the graph that owns the address may have allocated it again.
    if (freed->kind == Kind::graph_memory && call.succeeded() && Captures::contains(stream)) return;
    freed_.note_use(*freed, call.explain(rules::copy_after_free(transfer(), *freed)));
  } else if (const std::optional<Buffer> buffer = overrun_buffer(range, !call.succeeded())) {
    call.explain(rules::copy_out_of_bounds(transfer(), *buffer));
  } else if (!call.succeeded() && range.pointer == 0) {
    // An allocation that failed leaves its pointer null.
    if (const FindingLog::Handle cause = last_failure_.lock()->finding) call.fold_into(cause);
  }
}

}  // namespace cudawatch
