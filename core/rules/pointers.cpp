#include "core/rules/pointers.h"

#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

Finding about_transfer(Rule rule, const Transfer& transfer, const Buffer& buffer) {
  Finding finding = make_finding(rule, {});
  finding.topic = transfer.role;
  finding.stack = transfer.stack;
  finding.stack_label = "called";
  finding.bytes = transfer.bytes;
  finding.details = {{"api", transfer.api},
                     {"role", transfer.role},
                     {"bytes", transfer.bytes},
                     {"offset", transfer.pointer - buffer.address},
                     {"buffer_bytes", buffer.bytes}};
  add_history(finding, buffer);
  return finding;
}

}  // namespace

std::optional<Finding> invalid_free(const BadFree& free, const Memory& memory) {
  std::optional<Buffer> buffer = memory.live_at(free.pointer);
  if (!buffer) buffer = memory.freed_at(free.pointer);
  const auto finding = [&](std::string_view topic, const std::string& what, std::string hint) {
    Finding result =
        about_call(Rule::invalid_free, free.call, text("{} was given {}", free.call.api, what), std::move(hint));
    result.topic = topic;
    result.details.update({{"problem", topic}, {"pointer", text("{:#x}", free.pointer)}});
    if (buffer) add_history(result, *buffer);
    return result;
  };
  if (buffer && buffer->is_freed()) {
    return finding("double free", freed_buffer_text(*buffer),
                   buffer->went_with_its_context() ? "free it before the context goes, or not at all"
                                                   : "set the pointer to null after freeing it");
  }
  if (buffer && buffer->kind == Kind::virtual_memory) {
    return finding("wrong kind", "mapped virtual memory", "use cuMemUnmap and cuMemRelease");
  }
  if (buffer && releaser_of(buffer->kind) != free.releaser) {
    constexpr std::array hints{"free it with cudaFree", "free it with cudaFreeHost",
                               "call cudaHostUnregister, and then release it the way it was allocated"};
    return finding("wrong kind",
                   text("{}, which is {} memory", buffer_text(*buffer), is_on_host(buffer->kind) ? "host" : "device"),
                   hints.at(static_cast<size_t>(releaser_of(buffer->kind))));
  }
  if (buffer && buffer->address != free.pointer) {
    return finding("interior pointer",
                   text("a pointer {} bytes inside {}", free.pointer - buffer->address, buffer_text(*buffer)),
                   "free the pointer that the allocation returned");
  }
  if (buffer || free.call.code != invalid_value) return std::nullopt;
  if (free.is_host_memory) {
    return finding("wrong kind", "plain host memory, which CUDA did not allocate",
                   "release it the way it was allocated");
  }
  return finding("unknown pointer", "a pointer to no live allocation",
                 "check that it was initialised, and is freed only once");
}

Finding copy_out_of_bounds(const Transfer& transfer, const Buffer& buffer) {
  Finding finding = about_transfer(Rule::copy_out_of_bounds, transfer, buffer);
  const uint64_t offset = transfer.pointer - buffer.address;
  const uint64_t excess = transfer.bytes - (buffer.bytes - offset);
  finding.message =
      text("{} reaches {} past the end of its {}: it covers {}{} of {}", transfer.api, size_text(excess), transfer.role,
           size_text(transfer.bytes), offset == 0 ? "" : text(" from byte {}", offset), buffer_text(buffer));
  finding.details["excess_bytes"] = excess;
  finding.hint = transfer.element_bytes > 1
                     ? text("this call counts elements of {} bytes, not bytes", transfer.element_bytes)
                     : "check the size, the offset and any pitch against the allocation, all in bytes";
  return finding;
}

Finding copy_after_free(const Transfer& transfer, const Buffer& buffer) {
  Finding finding = about_transfer(Rule::use_after_free, transfer, buffer);
  finding.message = text("the {} of {} is {}", transfer.role, transfer.api, freed_buffer_text(buffer));
  finding.hint = after_free_hint(buffer);
  return finding;
}

}  // namespace cudawatch::rules
