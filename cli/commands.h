#pragma once
#include <string>
#include <vector>

#include "core/options.h"

namespace cudawatch {

constexpr int status_violation = 1;
constexpr int status_unreadable = 2;
constexpr int status_bad_gate_file = 3;  // of at-exit
constexpr int status_run_failed = 125;

// What the command line and the CUDAWATCH_ variables ask for.
struct Request {
  Options options;
  std::vector<std::pair<std::string, std::string>> watch_variables;  // the flags that the program must be told
  std::vector<std::string> arguments;                                // the program and its arguments, or the paths
  std::string format = "text";
  std::string run;
  std::vector<std::string> symbol_folders;
  std::string source_root;
};

// Each returns the exit status. A FileError from any of them has not been printed.
int run_command(const Request& request);
int report_command(const Request& request);
int check_command(const Request& request);
int top_command(const Request& request);
int at_exit_command(const Request& request);

// The arguments are a journal, and the number of its last finding before the test.
int at_test_command(const Request& request);

}  // namespace cudawatch
