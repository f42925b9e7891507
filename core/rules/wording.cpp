#include "core/rules/wording.h"

namespace cudawatch {

std::string_view fault_text(int code) {
  switch (code) {
    case 214:
      return "an uncorrectable ECC error";
    case 220:
      return "an uncorrectable NVLink error";
    case 226:
      return "an error that the GPU contained";
    case 700:
      return "an illegal memory access";
    case 702:
      return "a time-out from the display's watchdog";
    case 710:
      return "a failed device-side assert";
    case 714:
      return "a stack overflow or a corrupt stack";
    case 715:
      return "an illegal instruction";
    case 716:
      return "a misaligned address";
    case 717:
      return "an access to the wrong address space";
    case 718:
      return "an invalid program counter";
    case 719:
      return "an unspecified launch failure, such as a trap or a bad shared-memory access";
    case 721:
      return "tensor memory left allocated";
    case 810:
      return "its MPS client terminated";
    case 911:
      return "an error from an external device";
    default:
      return {};
  }
}

namespace rules {

Finding about_launch(Rule rule, std::string_view symbol, const LaunchShape& shape, StackId stack) {
  const auto triple = [](const Dim3& d) { return Json::array({d.x, d.y, d.z}); };
  Finding finding = make_finding(rule, {});
  finding.kernel = symbol.empty() ? "" : signature_of(std::string(symbol)).name;
  finding.stack = stack;
  finding.stack_label = "launched";
  if (shape == LaunchShape{}) return finding;
  finding.stack_label += " as " + shape_text(shape);
  finding.label_has_shape = true;
  finding.details = {
      {"grid", triple(shape.grid)}, {"block", triple(shape.block)}, {"shared_bytes", shape.shared_bytes}};
  return finding;
}

Finding about_launch(Rule rule, const Launch& launch) {
  Finding finding = about_launch(rule, launch.kernel->symbol, launch.shape, launch.stack);
  finding.context = launch.kernel->context->id;
  finding.scope_id = launch.scope;
  return finding;
}

Finding about_work(Rule rule, std::string_view name, const Launch& launch) {
  if (name.empty()) return about_launch(rule, launch);
  Finding finding = make_finding(rule, {});
  finding.stack = launch.stack;
  finding.stack_label = "called";
  finding.scope_id = launch.scope;
  if (launch.kernel != nullptr) finding.context = launch.kernel->context->id;
  return finding;
}

Finding about_call(Rule rule, const FailedCall& call, std::string message, std::string hint) {
  Finding finding = make_finding(rule, std::move(message), std::move(hint));
  finding.stack = call.stack;
  finding.stack_label = "called";
  finding.details = {{"api", call.api}, {"error", call.error}, {"error_code", call.code}};
  return finding;
}

std::string buffer_text(const Buffer& buffer) {
  if (buffer.kind == Kind::tensor) {
    const std::string_view item = item_of(buffer.owner);
    return text("{} {} of {}", item.starts_with('a') ? "an" : "a", item, size_text(buffer.bytes));
  }
  const std::string kind = buffer.kind == Kind::plain ? "" : text("{} ", name_of(buffer.kind));
  return text("a {}buffer of {}", kind, size_text(buffer.bytes));
}

std::string_view release_hint(Library owner, Kind kind) {
  if (owner != Library::program) return release_advice(owner);
  switch (kind) {
    case Kind::pinned:
      return "free it with cudaFreeHost";
    case Kind::registered:
      return "call cudaHostUnregister on it";
    case Kind::virtual_memory:
      return "call cuMemUnmap and cuMemRelease on it";
    case Kind::array:
      return "free it with cudaFreeArray";
    case Kind::graph_memory:
      return "free it with cudaFreeAsync after the last replay, since what a graph allocates outlives the graph";
    default:
      return "free it with cudaFree";
  }
}

std::string growth_hint(Library owner, Kind kind) {
  if (kind == Kind::graph_memory) return std::string(release_hint(Library::program, kind));
  if (!is_framework(owner)) {
    return text("to stop the leak, {}, or make one outside the loop and reuse it", release_hint(owner, kind));
  }
  return "look for what keeps each repeat's arrays, such as a list of results, perhaps on another line";
}

static std::string_view call_that_ends(ContextEnd how) {
  // Without CUPTI, a static runtime's own call is not seen.
  constexpr std::array calls{"", "cuCtxDestroy", "the last cuDevicePrimaryCtxRelease",
                             "cudaDeviceReset or cuDevicePrimaryCtxReset", "cudaDeviceReset"};
  return name_in(calls, how);
}

std::string freed_buffer_text(const Buffer& buffer) {
  if (!buffer.went_with_its_context()) return buffer_text(buffer) + " that was already freed";
  return text("{} that {} had freed", buffer_text(buffer), call_that_ends(buffer.release.with_context));
}

std::string_view after_free_hint(const Buffer& buffer) {
  switch (buffer.release.with_context) {
    case ContextEnd::none:
      return "free the buffer after its last use";
    case ContextEnd::destroy:
    case ContextEnd::last_release:
      return "keep the context until the buffer's last use, since a buffer does not outlive it";
    default:
      return "remove the reset, which frees all the process's buffers on that device, other libraries' too";
  }
}

void add_history(Finding& finding, const Buffer& buffer, std::string_view subject) {
  if (buffer.is_freed()) {
    const std::string how = buffer.went_with_its_context() ? text(" when its context was destroyed by {}",
                                                                  call_that_ends(buffer.release.with_context))
                                                           : "";
    finding.related.push_back({text("{} was freed{}", subject, how), buffer.release.stack});
  }
  finding.related.push_back(allocation_of(buffer, subject));
}

RelatedStack allocation_of(const Buffer& buffer, std::string_view subject) {
  const bool holds_many =
      is_framework(buffer.owner) && (buffer.kind == Kind::plain || buffer.kind == Kind::virtual_memory);
  return {text("{}{} was allocated", holds_many ? text("{}'s block that holds ", name_of(buffer.owner)) : "", subject),
          buffer.stack};
}

}  // namespace rules
}  // namespace cudawatch
