#include "shim/process/watch.h"

#include "core/rules/api_error.h"
#include "core/rules/rerun.h"
#include "shim/platform/log.h"
#include "shim/process/exit.h"
#include "shim/process/expectations.h"
#include "shim/process/lifetime.h"

namespace cudawatch {
namespace {

template <class Part, class... Arguments>
std::unique_ptr<Part> make_if(bool wanted, Arguments&&... arguments) {
  return wanted ? std::make_unique<Part>(std::forward<Arguments>(arguments)...) : nullptr;
}

}  // namespace

Watch::Watch(Options chosen, ProcessInfo identity)
    : options(std::move(chosen)),
      process(std::move(identity)),
      model(options.output, process, log::announce, log::warning),
      tracker(model, options,
              {[this](const event::ContextOpened& opened) {
                 look_again_at_exit();
                 tell(opened);
                 watchdog_.start();
               },
               [this](const event::ContextClosing& closing) { tell(closing); },
               [this](const event::ContextClosed& closed) { tell(closed); }}),
      ops(make_if<Ops>(options.check_nan || options.check_races, model)),
      memory_limit_(make_if<MemoryLimit>(options.memory_limit.has_value(), options.memory_limit.value_or(0),
                                         options.guard, model.memory, tracker.pools)),
      probing_(make_if<Probing>(options.guard != Guard::off || ops, tracker, rules::Rerun{options, process.command})),
      guards_(options.guard != Guard::off ? std::make_unique<Guards>(*probing_) : nullptr),
      api_emulation_(guards_ ? std::make_unique<ApiEmulation>(*guards_, model.memory) : nullptr),
      nan_check_(options.check_nan ? std::make_unique<NanCheck>(*probing_) : nullptr),
      op_nan_check_(options.check_nan ? std::make_unique<OpNanCheck>(*probing_, *ops, tracker.graphs, name_layers)
                                      : nullptr),
      race_check_(options.check_races ? std::make_unique<RaceCheck>(*probing_) : nullptr),
      poison_(make_if<Poison>(options.poison, model)) {
  const auto scope_of_caller = [this] {
    Thread* thread = Thread::existing();
    return thread != nullptr ? tracker.scopes.current(*thread) : ScopeId::none;
  };
  model.findings.follow_tests(scope_of_caller, expectations);
}

void Watch::conclude_failure(Call& call) {
  if (call.result() == CUDA_ERROR_NOT_READY || call.is_explained()) return;
  handle(call,
         event::Failure{!call.thread.is_in_runtime_call() && !rules::is_expected_probe(call.api(), call.result())});
}

// Python code runs meanwhile, and may free a tensor, so this is not inside a ReentryGuard.
void Watch::look_as_python_exits() {
  try {
    if (Watch* watch = current_watch()) watch->python_exit_.look();
  } catch (const std::exception& failure) {
    give_up(failure);
  }
}

int Watch::name_layers(void*) {
  try {
    if (Watch* watch = current_watch()) watch->op_nan_check_->names.look();
  } catch (const std::exception& failure) {
    give_up(failure);
  }
  return 0;
}

void Watch::take_last_look() {
  hangs.begin_exit();
  dumps.await();
  tracker.registry.visit_each([&](LiveContext& context) { tell(event::Exiting{context}); });
  tracker.pools.refresh();
}

void Watch::finish() {
  watchdog_.stop();
  dumps.stop();
  fragmentation_.settle_peak();
  report_open_expectations(model.findings);
  model.memory.save_peak_maps();
}

}  // namespace cudawatch
