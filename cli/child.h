#pragma once
#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/roll.h"

namespace cudawatch {

using Variables = std::map<std::string, std::string>;

struct ChildResult {
  bool started = false;
  int status = 0;  // as a shell gives it: 128 + signal; 126 or 127 if it could not start
  int signal = 0;
  pid_t pid = 0;
  bool was_interrupted = false;  // a signal from outside reached it or us
  bool were_we_signalled = false;
  bool ran_out_of_time = false;
};

// For a rerun, which nobody watches.
struct Unattended {
  int input = -1;   // -1 for our own
  int output = -1;  // for its standard output and error
  std::chrono::steady_clock::duration time_limit{};
};

// Runs a program to its end with `variables` added to the environment, and passes on the signals meant for it.
// Meanwhile its processes sign `roll`. Afterwards only SIGINT ends this process, so that the signal which ended the
// program does not cost the report.
ChildResult run_child(const std::vector<std::string>& command, const Variables& variables, Roll& roll,
                      const std::optional<Unattended>& unattended = {});

// Whether a signal that would have ended this process has come since run_child() returned.
bool is_asked_to_stop();

}  // namespace cudawatch
