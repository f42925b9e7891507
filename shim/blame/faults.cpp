#include "shim/blame/faults.h"

#include <set>
#include "core/rules/kernel_fault.h"
#include "shim/platform/errors.h"
#include "shim/platform/modules.h"

namespace cudawatch {
namespace {

void add_suspects(Suspects& all, Suspects more) {
  std::move(more.launches.begin(), more.launches.end(), std::back_inserter(all.launches));
  all.streams += more.streams;
  all.forgotten += more.forgotten;
  all.unmarked = all.unmarked || more.unmarked;
  all.shares_marks = all.shares_marks || more.shares_marks;
  all.may_lag = all.may_lag || more.may_lag;
  all.is_past_waiting = all.is_past_waiting || more.is_past_waiting;
  if (!more.graph_unmarked_because.empty()) all.graph_unmarked_because = more.graph_unmarked_because;
}

// While the driver holds a fault back for a core dump, its stream can run on and write the faulting launch's mark.
void add_just_finished(Suspects& suspects, LiveContext& context) {
  constexpr size_t per_stream = 4;
  for (const auto& position : context.positions()) {
    for (const Submission& submission : position.first->log.just_finished(per_stream)) {
      std::set<const Kernel*> known;
      for (const Suspect& suspect : suspects.launches) known.insert(suspect.launch.kernel);
      const auto add = [&](const Launch& launch, StackId graph_stack) {
        if (launch.kernel == nullptr || known.contains(launch.kernel)) return;
        suspects.launches.push_back({launch, submission.frees, graph_stack, submission.graph != nullptr});
        suspects.launches.back().launch.scope = submission.launch.scope;
      };
      add(submission.launch, StackId::none);
      if (!submission.graph) continue;
      for (const Graph::Node& node : submission.graph->nodes) {
        if (node.enabled) add(node.launch, submission.launch.stack);
      }
    }
  }
}

}  // namespace

// The call that reports a fault need not be in the context that had it.
std::vector<ContextRef> Faults::dead_contexts(SeenBy seen_by, const LiveContext* suspected) const {
  std::vector<ContextRef> all = tracker_.registry.all();
  if (seen_by == SeenBy::core_dump || all.size() == 1) return all;
  std::set<const LiveContext*> dead;
  if (seen_by == SeenBy::program) {
    tracker_.registry.visit_each([&](const LiveContext& context) {
      size_t free = 0, total = 0;
      if (is_fatal(driver.cuMemGetInfo_v2(&free, &total))) dead.insert(&context);
    });
  }
  if (dead.empty()) dead.insert(suspected);
  std::erase_if(all, [&](const ContextRef& context) { return !dead.contains(context.get()); });
  return all;
}

void Faults::report(const FailedCall& call, SeenBy seen_by, const LiveContext* suspected) {
  Model& model = tracker_.model;
  const std::vector<ContextRef> dead = dead_contexts(seen_by, suspected);
  const std::lock_guard lock(blaming_);
  rules::Fault fault{.call = call, .seen_by = seen_by};
  ContextId where = ContextId::none;
  for (const ContextRef& context : dead) {
    if (context->faulted) continue;
    Suspects suspects = context->suspects();
    if (where == ContextId::none || !suspects.launches.empty()) where = context->model.id;
    if (seen_by == SeenBy::core_dump) add_just_finished(suspects, *context);
    fault.is_under_mps = fault.is_under_mps || context->is_under_mps;
    add_suspects(fault.suspects, std::move(suspects));
  }
  if (latest_ != nullptr && fault.suspects.launches.empty()) {
    if (seen_by == SeenBy::program) model.findings.fold_later_error(latest_);
  } else {
    fault.rerun = rerun_;
    fault.failed_allocation = tracker_.allocations.last_failure.lock()->allocation;
    Finding finding = rules::kernel_fault(fault, model.memory, model.stacks, is_readable);
    finding.context = where;
    latest_ = model.findings.report(std::move(finding));
  }
  for (const ContextRef& context : dead) {
    context->faulted = true;
    model.memory.set_state(context->model, ContextState::faulted);
  }
}

void Faults::after(Call& call, const event::Failure&) {
  const int code = call.result();
  const LiveContext* context = latest_ != nullptr || is_fatal(code) ? call.known_context() : nullptr;
  if (latest_ != nullptr && (code == device_unavailable || (context != nullptr && context->faulted))) {
    call.fold_into(latest_);
  } else if (is_fatal(code)) {
    call.set_explained();
    report(call.failure(), SeenBy::program, context);
  }
}

void Faults::wait_for(const event::Submit& submit) {
  const RelaxedCapture relaxed;
  const CUresult result = driver.cuStreamSynchronize(submit.stream);
  if (result == CUDA_SUCCESS) submit.place->stream->log.finish_up_to(submit.sequence);
  if (is_fatal(result)) {
    report({.code = result, .error = error_name(result)}, SeenBy::our_wait, submit.place->context.get());
  }
}

void Faults::on(const event::ContextClosing& closing) {
  if (!closing.already_gone) look_for_unseen(closing.context);
}

void Faults::look_for_unseen(const LiveContext& context, SeenBy seen_by) {
  // Asking about the legacy stream would break a capture.
  if (context.faulted || tracker_.captures.any() || Captures::contains(CU_STREAM_LEGACY)) return;
  const int code = driver.cuStreamQuery(CU_STREAM_LEGACY);
  if (is_fatal(code)) report({.code = code, .error = error_name(code)}, seen_by, &context);
}

}  // namespace cudawatch
