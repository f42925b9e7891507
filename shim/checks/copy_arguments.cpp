#include "shim/checks/copy_arguments.h"

#include "shim/platform/modules.h"

namespace cudawatch {

std::optional<Space> space_of(uint64_t pointer) {
  if (pointer == 0) return std::nullopt;
  unsigned type = 0, is_managed = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, 2> values{&type, &is_managed};
  if (driver.cuPointerGetAttributes(2, attributes.data(), values.data(), pointer) != CUDA_SUCCESS) return std::nullopt;
  if (is_managed != 0) return Space::any;
  if (type == CU_MEMORYTYPE_DEVICE) return Space::device;
  return is_readable(pointer) ? std::optional(Space::host) : std::nullopt;
}

rules::CopySide CopyArguments::side_of(const std::optional<event::Range>& range, Space said) const {
  if (!range) return {said, Space::device};
  const std::optional<Buffer> buffer = model_.memory.live_at(range->pointer);
  // The device reaches pinned memory too.
  const bool is_pinned = buffer && is_on_host(buffer->kind);
  return {said, is_pinned ? Space::any : space_of(range->pointer), buffer, range->pitch, range->row_bytes};
}

void CopyArguments::examine(Call& call, const event::Copy& copy) const {
  const auto unless_absent = [](const event::Range& range) {
    return range.bytes > 0 ? std::optional(range) : std::nullopt;
  };
  examine(call, event::RefusedCopy{unless_absent(copy.destination), unless_absent(copy.source), copy.destination.said,
                                   copy.source.said});
}

void CopyArguments::examine(Call& call, const event::RefusedCopy& copy) const {
  const int code = call.result();
  if (call.is_explained() || (code != invalid_value && code != invalid_pitch && code != invalid_direction)) return;
  std::optional<Finding> finding =
      rules::copy_arguments(call.failure(), side_of(copy.destination, copy.destination_said),
                            side_of(copy.source, copy.source_said), model_.stacks.origin(call.stack()));
  if (finding) call.explain(std::move(*finding));
}

}  // namespace cudawatch
