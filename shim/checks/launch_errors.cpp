#include "shim/checks/launch_errors.h"

#include "core/rules/api_error.h"
#include "core/rules/launch.h"
#include "shim/platform/callback_switches.h"
#include "shim/platform/errors.h"
#include "shim/track/kernels.h"

namespace cudawatch {
namespace {

using rules::ErrorHandling;

constexpr size_t most_unread = 16;
constexpr uint32_t portable_cluster_blocks = 8;

// <<<...>>> returns nothing, and comes to us as cudaLaunchKernel. Every other launch returns its error.
ErrorHandling first_handling(const Call& call) {
  if (!cupti::is_active()) return ErrorHandling::unknown;
  return call.api() == "cudaLaunchKernel" ? ErrorHandling::unread : ErrorHandling::returned;
}

rules::LaunchFacts facts_of(const Launch& launch) {
  return {std::string(launch.kernel->symbol), launch.shape, launch.stack, launch.kernel->context->record->limits};
}

}  // namespace

struct LaunchErrors::OfThread {
  std::vector<std::pair<FindingLog::Handle, Finding>> unread;
  bool has_copied_since = false;
  std::string kernel_without_image;
  FindingLog::Handle failed_look_up = nullptr;  // stands until that kernel is launched
};

void LaunchErrors::check(Call& call, const event::Launch& launch) {
  if (launch.place == nullptr) return;
  const Launch& made = launch.work->launch;
  if (launch.accepted) return check_max_grid(made);
  if (is_about_circumstances(call.result())) return;

  rules::LaunchFacts facts = facts_of(made);
  const RelaxedCapture relaxed;
  // The program may have changed the kernel's attributes since we first asked.
  if (const CUfunction function = kernels_.resolve(launch.kernel.function).function) {
    facts.kernel = limits_of(function);
    model_.kernels.update_limits(*made.kernel, facts.kernel);
    int per_multiprocessor = 0;
    if (launch.is_cooperative) {
      driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
          &per_multiprocessor, function, static_cast<int>(made.shape.block.volume()), made.shape.shared_bytes);
    }
    facts.resident_blocks = per_multiprocessor * facts.device.multiprocessors;
    if (attribute_of(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) == 0) {
      facts.max_cluster_blocks = portable_cluster_blocks;
    }
  }
  report(call, facts, made.kernel->context->id, &made);
}

void LaunchErrors::after(Call&, const event::SetKernels& set) {
  if (!max_grid_ || !set.kernels) return;
  for (const Graph::Node& node : set.kernels->nodes) check_max_grid(node.launch);
}

void LaunchErrors::check_max_grid(const Launch& launch) {
  const Dim3& grid = launch.shape.grid;
  const Dim3 most = max_grid_.value_or(grid);
  if (grid.x <= most.x && grid.y <= most.y && grid.z <= most.z) return;
  if (std::optional<Finding> finding = rules::over_max_grid(facts_of(launch), most)) {
    finding->context = launch.kernel->context->id;
    model_.findings.report(std::move(*finding));
  }
}

// The runtime finds out here that it has no code for a kernel, and the launch then never reaches the driver.
void LaunchErrors::after(Call& call, const event::LookUpKernel& look_up) {
  if (!rules::means_no_image(call.result()) || look_up.name == nullptr) return;
  OfThread& thread = call.thread.get<OfThread>();
  thread.kernel_without_image = look_up.name;
  keep_launch_callbacks();
  if (call.thread.is_in_runtime_call()) return;
  Finding finding = rules::api_error(call.failure(), model_.stacks.origin(call.stack()));
  finding.kernel = signature_of(look_up.name).name;
  finding.message += text(" for {}", short_name(finding.kernel));
  thread.failed_look_up = model_.findings.report_unannounced(std::move(finding));
  call.set_explained();
}

void LaunchErrors::after(Call& call, const event::RuntimeFailure& failure) {
  const LiveContext* context = failure.launch ? call.known_context() : nullptr;
  if (!failure.launch || context == nullptr || is_about_circumstances(call.result())) return;
  rules::LaunchFacts facts{failure.symbol != nullptr ? failure.symbol : "", *failure.launch, call.stack(),
                           context->model.record->limits};
  if (rules::means_no_image(call.result())) {
    OfThread& thread = call.thread.get<OfThread>();
    if (facts.symbol.empty()) facts.symbol = thread.kernel_without_image;
    model_.findings.withdraw_one(std::exchange(thread.failed_look_up, nullptr));
  }
  // The kernel may have opted in to more shared memory, and cannot be asked.
  facts.device.shared_per_block = std::max(facts.device.shared_per_block, facts.device.shared_per_block_opt_in);
  add_relaxed(context->model.record->refused_launches);
  report(call, facts, context->model.id, nullptr);
}

void LaunchErrors::report(Call& call, const rules::LaunchFacts& facts, ContextId context, const Launch* launch) {
  std::optional<Finding> finding = rules::refused_launch(facts, call.result());
  if (!finding) return;
  finding->context = context;
  const ErrorHandling handling = first_handling(call);
  const FindingLog::Handle handle = call.explain(rules::with_error_handling(*finding, handling));
  retries_.launch_failed(call, handle, launch, handling == ErrorHandling::returned);
  watch_error_reads();
  OfThread& thread = call.thread.get<OfThread>();
  if (handling != ErrorHandling::unread || model_.findings.count_of(handle) != 1 || thread.unread.size() == most_unread)
    return;
  finding->time_ns = model_.journal.touch();
  thread.unread.emplace_back(handle, std::move(*finding));
  thread.has_copied_since = false;
}

void LaunchErrors::revise_unread(const OfThread& thread, ErrorHandling handling) {
  for (const auto& [handle, finding] : thread.unread)
    model_.findings.revise(handle, rules::with_error_handling(finding, handling));
}

void LaunchErrors::after(Call& call, const event::Copy& copy) {
  auto* thread = call.thread.find<OfThread>();
  if (thread == nullptr || thread->unread.empty() || thread->has_copied_since || !call.succeeded()) return;
  const std::optional<Buffer> from = copy.source.bytes > 0 ? model_.memory.live_at(copy.source.pointer) : std::nullopt;
  thread->has_copied_since = from && is_on_device(from->kind);
  if (thread->has_copied_since) revise_unread(*thread, ErrorHandling::unread_and_copied);
}

void LaunchErrors::after(Call& call, const event::ReadError&) {
  OfThread& thread = call.thread.get<OfThread>();
  revise_unread(thread, ErrorHandling::read);
  thread.unread.clear();
}

}  // namespace cudawatch
