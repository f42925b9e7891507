#pragma once
#include "shim/blame/dumps.h"
#include "shim/blame/graph_marks.h"
#include "shim/blame/hangs.h"
#include "shim/blame/marks.h"
#include "shim/checks/api_errors.h"
#include "shim/checks/capacity.h"
#include "shim/checks/capture_conflicts.h"
#include "shim/checks/copy_arguments.h"
#include "shim/checks/copy_bounds.h"
#include "shim/checks/guard/api_emulation.h"
#include "shim/checks/invalid_frees.h"
#include "shim/checks/launch_errors.h"
#include "shim/checks/nan/nan_check.h"
#include "shim/checks/nan/op_nan_check.h"
#include "shim/checks/no_context.h"
#include "shim/checks/out_of_memory.h"
#include "shim/checks/poison.h"
#include "shim/checks/python_exit/python_exit.h"
#include "shim/checks/races/race_check.h"
#include "shim/checks/unfollowed_calls.h"
#include "shim/process/watchdog.h"
#include "shim/track/dispatch.h"

namespace cudawatch {

// Makes the program's call. Empty for one that has been made already.
struct Forwarder {
  CUresult operator()() const { return function(closure); }

  // From inside our own code.
  [[gnu::always_inline]] CUresult on(Thread& thread) const {
    const InDriver scope(thread);
    return function(closure);
  }

  CUresult (*function)(const void* closure) = nullptr;
  const void* closure = nullptr;
};

// Owns the parts that watch one process, and passes events through them. It is never destroyed, and a forked child
// starts its own.
class Watch {
 public:
  Watch(Options chosen, ProcessInfo identity);

  template <class Event>
  [[gnu::noinline]] void handle(Call& call, Event&& event, Forwarder forwarder = {}) {
    if constexpr (requires { event.repeat; }) event.repeat = [&] { return forwarder.on(call.thread); };
    const auto innermost = [&]() __attribute__((always_inline)) {
      if (!call.has_result()) forward(call, forwarder);
    };
    with_parts([&](auto&... parts) __attribute__((always_inline)) { dispatch(call, event, innermost, parts...); });
  }

  template <class Event>
  void handle(Call& call, std::optional<Event>&& event, Forwarder forwarder) {
    event ? handle(call, *event, forwarder) : handle(call, event::Other(), forwarder);
  }

  // After every call, whether or not it had an event of its own. So it does without handle(), which is never
  // inlined.
  void conclude(Call& call) {
    const event::Return returned;
    const auto nothing = [] {};
    with_parts([&](auto&... parts) __attribute__((always_inline)) { dispatch(call, returned, nothing, parts...); });
    if (!call.succeeded()) [[unlikely]]
      conclude_failure(call);
  }

  // As exit begins, while the driver still works.
  void take_last_look();

  // As exit ends.
  void finish();

  const Options options;
  const ProcessInfo process;
  Model model;
  Tracker tracker;
  Faults faults{tracker, {options, process.command}};
  Dumps dumps{model.findings, tracker.registry, faults};
  HostThreads host_threads{model.journal};
  Hangs hangs{model, tracker.stacks, host_threads, {options, process.command}, tracker.streams.launches_block()};
  std::unique_ptr<Ops> ops;

 private:
  static void look_as_python_exits();
  static int name_layers(void*);
  void conclude_failure(Call& call);

  // Outermost first; see track/dispatch.h. So a part's before() sees what those above it have added to the event, and
  // its after() what those below it have.
  template <class Use>
  [[gnu::always_inline]] void with_parts(Use use) {
    use(hangs, host_threads, python_exit_,
        // These judge what has happened. A failure is offered to them from the last to the first.
        poison_, api_errors_, no_context_, capture_conflicts_, out_of_memory_, capacity_, fragmentation_,
        invalid_frees_, copy_arguments_, retries_, launch_errors_, unfollowed_calls_,
        // These describe a launch, and hold its stream while the rest see it.
        tracker.launches, ops, tracker.graphs, tracker.kernels, faults, use_after_free_, copy_bounds_,
        // A free leaves the model before the options act on it, and an allocation enters it after.
        tracker.pools, tracker.pool_contents, tracker.allocations, tracker.own_pools, race_check_, op_nan_check_,
        nan_check_, memory_limit_, guards_, api_emulation_, probing_,
        // Nothing comes between a launch and its mark.
        marks_, graph_marks_, tracker.streams, tracker.captures, tracker.contexts);
  }

  template <class Event>
  void tell(const Event& event) {
    with_parts([&](auto&... parts) { publish(event, parts...); });
  }

  [[gnu::always_inline]] void forward(Call& call, Forwarder forwarder) {
    for (bool is_retry = false;; is_retry = true) {
      call.answer(forwarder.on(call.thread));
      if (call.result() != CUDA_ERROR_OUT_OF_MEMORY || is_retry || !guards_) return;
      if (!guards_->make_room(call.known_context())) return;
    }
  }

  Marks marks_{model.findings, options.blame, tracker.registry, tracker.captures, tracker.streams.launches_block()};
  GraphMarks graph_marks_{options.blame, tracker.captures};

  std::unique_ptr<MemoryLimit> memory_limit_;
  std::unique_ptr<Probing> probing_;
  std::unique_ptr<Guards> guards_;
  std::unique_ptr<ApiEmulation> api_emulation_;
  std::unique_ptr<NanCheck> nan_check_;
  std::unique_ptr<OpNanCheck> op_nan_check_;
  std::unique_ptr<RaceCheck> race_check_;
  std::unique_ptr<Poison> poison_;

  UseAfterFree use_after_free_{model, guards_.get()};
  CopyBounds copy_bounds_{model.memory, tracker.allocations.last_failure, use_after_free_, guards_.get()};
  Retries retries_{model, tracker.allocations.last_failure};
  LaunchErrors launch_errors_{model, tracker.kernels, retries_, options.max_grid};
  UnfollowedCalls unfollowed_calls_{model.findings};
  InvalidFrees invalid_frees_{model.memory};
  CopyArguments copy_arguments_{model};
  DeviceGauge gauge_{model.memory, tracker.registry, tracker.pools, memory_limit_.get()};
  Fragmentation fragmentation_{model};
  Capacity capacity_{model, gauge_, options.capacity_warn};
  OutOfMemory out_of_memory_{model, tracker.allocations.last_failure, retries_, gauge_, fragmentation_, guards_.get()};
  CaptureConflicts capture_conflicts_{tracker.captures};
  NoContext no_context_{model.findings};
  ApiErrors api_errors_{model.stacks};
  PythonExit python_exit_{model, tracker.stacks, tracker.allocations.last_failure, options.pools, look_as_python_exits};
  Watchdog watchdog_{*this};
};

}  // namespace cudawatch
