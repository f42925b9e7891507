#include "shim/process/lifetime.h"

#include <pthread.h>

#include "core/roll_call.h"
#include "core/rules/api_error.h"
#include "core/rules/misuse.h"
#include "shim/platform/log.h"
#include "shim/process/identity.h"

namespace cudawatch {
namespace {

struct FirstCall {
  std::string api;
  std::vector<hosts::MergedFrame> frames;
};

std::mutex starting;
std::atomic<Watch*> started = nullptr;
std::atomic<Watch*> active = nullptr;
std::atomic<bool> stopped = false;
std::atomic<bool> stopped_here = false;  // not in a parent
std::atomic<bool> forked = false;
std::atomic<bool> cuda_started = false;
std::atomic<const FirstCall*> first_call = nullptr;
std::atomic<FindingLog::Handle> fork_finding = nullptr;

// Any of the parent's locks may be held by a thread that the child lacks, so its state is left as it lies.
void abandon_in_child() {
  new (&starting) std::mutex;
  static std::atomic<Watch*> abandoned;  // keeps leak checkers quiet
  if (started != nullptr) abandoned = started.load();
  started = active = nullptr;
  fork_finding = nullptr;
  stopped_here = false;
  forked = cuda_started.load();
  Thread::abandon();
}

[[gnu::constructor]] void install_hooks() {
  pthread_atfork(nullptr, nullptr, abandon_in_child);
  Thread::on_failure = give_up;
}

void tell_the_runs(const Journal& journal) {
  const std::string file = journal.whole_file();
  file.empty() ? sign_in_without_journal(journal.write_error()) : sign_in(file);
}

Watch& open_watch() {
  const std::lock_guard lock(starting);
  if (started == nullptr) {
    Options options = read_options();
    ProcessInfo process = describe_process(options);
    started = new Watch(std::move(options), std::move(process));
    tell_the_runs(started.load()->model.journal);
  }
  return *started;
}

// A child's destructors and garbage collector tidy up what it inherited, to no effect and no harm.
bool only_tidies(std::string_view api) {
  return contains(api, "Free") || contains(api, "Destroy") || contains(api, "Release") || contains(api, "Unload") ||
         contains(api, "Unregister") || contains(api, "Reset") || contains(api, "SetDevice");
}

}  // namespace

Watch* current_watch() { return active.load(std::memory_order_acquire); }

Watch* watch_to_report() { return started; }

Watch* start_watch() {
  if (stopped || forked) return nullptr;
  if (active == nullptr) {
    find_driver_functions();
    active = &open_watch();
  }
  return active;
}

bool note_cuda_started(std::string_view api) {
  if (cuda_started.load(std::memory_order_relaxed) || cuda_started.exchange(true)) return false;
  hosts::discover();
  first_call = new FirstCall{std::string(api), Stacks::frames()};
  return true;
}

bool is_forked_after_cuda() { return forked; }

void report_call_after_fork(Thread& thread, std::string_view api, int code) {
  if (code != not_initialized || stopped || rules::is_query(api) || only_tidies(api)) return;
  Watch& watch = open_watch();
  if (fork_finding != nullptr) return watch.model.findings.fold_later_error(fork_finding);
  const FailedCall call{api, code, "CUDA_ERROR_NOT_INITIALIZED",
                        watch.tracker.stacks.current(thread, __builtin_frame_address(0))};
  const FirstCall* first = first_call;
  fork_finding = watch.model.findings.report(
      rules::fork_after_init(call, first != nullptr ? first->api : "cuInit",
                             first != nullptr ? watch.tracker.stacks.add(first->frames) : StackId{}));
}

bool has_given_up() { return stopped_here; }

void give_up(const std::exception& why) noexcept {
  if (stopped.exchange(true)) return;
  stopped_here = true;
  active = nullptr;
  if (Watch* watch = started) {
    watch->model.journal.set(gave_up);
  } else {
    sign_in_without_journal(why.what());
  }
  // In pieces, since memory may be what ran out.
  for (const char* piece : {"cudawatch: no longer watching this process: ", why.what(), "\n"}) log::print(piece);
}

}  // namespace cudawatch
