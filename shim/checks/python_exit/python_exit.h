#pragma once
#include "shim/stacks/stacks.h"
#include "shim/track/allocations.h"

namespace cudawatch {

// Asks Python, as it exits, what only it knows: which variable keeps the tensors that pile up, and whether the program
// ended because a pool was full. No Python code of ours runs unless there is such a question.
class PythonExit {
 public:
  // `at_exit` must call look(), if this is still the process's check.
  PythonExit(Model& model, Stacks& stacks, Locked<LastFailure>& last_failure, bool is_on, void (*at_exit)())
      : model_(model), stacks_(stacks), last_failure_(last_failure), at_exit_(at_exit), needs_no_more_(!is_on) {}

  void after(Call&, const event::Allocate& allocate) {
    if (is_framework(allocate.growth.owner) && !needs_no_more_.load(std::memory_order_relaxed)) arrange();
  }

  // With the GIL.
  void look();

 private:
  void arrange();
  void find_keepers(bool has_failed);
  void report_uncaught();

  Model& model_;
  Stacks& stacks_;
  Locked<LastFailure>& last_failure_;
  void (*at_exit_)();
  std::atomic<bool> needs_no_more_;
};

}  // namespace cudawatch
