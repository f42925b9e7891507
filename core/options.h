#pragma once
#include <bitset>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/element.h"
#include "core/journal/records.h"
#include "core/rule.h"

namespace cudawatch {

enum class Blame { marks, sync, dump, off, sparse };
enum class Guard { off, after, before };
enum class OnHang { report, kill };
enum class LogLevel { debug, info, warning, error, off };

struct FailOn {
  std::optional<Severity> least;  // this severity and all above it
  std::bitset<all_rules.size()> rules;

  bool is_violation(Rule rule, Severity severity) const;
};

using ElementTypes = std::map<std::string, std::vector<Element>>;  // by kernel, one for each argument

// A field for each row of options.inc. default_options() gives them their defaults.
struct Options {
#define OPTION(Type, field, ...) Type field{};
#include "core/options.inc"
#undef OPTION

  // What set_option() was given, by option name, from which a command can be built again.
  std::map<std::string_view, std::string> given;
};

class OptionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class OptionUse {
  watch,   // acts inside the program, so only `run` and the library take it; a command to rerun repeats it
  output,  // the same, but it changes only what cudawatch writes and returns, so it is not repeated
  judge,   // acts on the report, so `report` and `check` take it too
};

struct OptionSpec {
  std::string_view name;        // "memory-limit"
  std::string_view value_name;  // empty for a switch, whose variable takes on or off
  std::string_view default_value;
  OptionUse use;
  std::string_view help;
  void (*parse)(Options&, std::string_view value);  // throws OptionError with the valid forms
};

std::span<const OptionSpec> option_specs();

// "CUDAWATCH_MEMORY_LIMIT".
std::string variable_of(const OptionSpec& spec);

Options default_options();

// Throws OptionError, naming `spelled_as` (the flag or variable), the value and the valid forms.
void set_option(Options& options, const OptionSpec& spec, std::string_view spelled_as, std::string_view value);

// The defaults, overridden by the CUDAWATCH_ variables in `environment`. Each unknown or malformed variable adds a
// sentence to `problems` and changes nothing. Those that install steps set, such as CUDAWATCH_ROOT, are passed over.
Options options_from(const char* const* environment, std::vector<std::string>& problems);

// Set by `cudawatch run` for the processes it watches. They then leave the report to it.
constexpr const char* run_id_variable = "CUDAWATCH_RUN_ID";

// How the innermost `run` judges, for the pytest plugin: a line of NAME=VALUE for each such option that it was given.
constexpr const char* run_gate_variable = "CUDAWATCH_RUN_GATE";

// Each `run` adds to these, so that they cover the runs around it too.
constexpr const char* run_keys_variable = "CUDAWATCH_RUN_KEYS";      // see core/roll_call.h
constexpr const char* run_inputs_variable = "CUDAWATCH_RUN_INPUTS";  // the gate's files, a line each

}  // namespace cudawatch
