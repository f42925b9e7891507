#pragma once
#include "shim/blame/faults.h"

namespace cudawatch {

// --blame dump. The driver aborts the program right after it has written a core dump, and returns no error before.
// So we hold a lease on the dump's file: opening it then wakes our thread, and waits while that records the launches in
// flight. A pipe would do the same, but loses the end of the dump to the abort.
class Dumps {
 public:
  Dumps(FindingLog& findings, const Registry& registry, Faults& faults)
      : findings_(findings), registry_(registry), faults_(faults) {}

  // Call it once, right after cuInit has succeeded.
  void start(const std::string& folder, const std::string& file, bool may_trigger);

  // Asks for a dump of whatever is running, and waits for the driver to end the program. Returns if that does not come.
  void trigger();

  // With CUPTI subscribed, a dump hangs; and turning dumps off in a live context makes its next kernel fail to load. So
  // a profiler has to be refused, which this notes.
  bool forbid_cupti();

  // As exit begins: waits a while for the launches in flight, since the driver crashes if it is shut down during a
  // dump.
  void await();

  // As exit ends.
  void stop();

 private:
  std::string enable();
  void enable_trigger();
  bool start_watching(int file);

  FindingLog& findings_;
  const Registry& registry_;
  Faults& faults_;
  std::string path_;
  std::string pipe_;  // empty unless a dump can be triggered
  std::atomic<bool> is_triggered_ = false;
  std::atomic<bool> is_on_ = false;
  std::atomic<bool> is_dumping_ = false;
};

}  // namespace cudawatch
