#include "core/options.h"

#include <algorithm>
#include <bit>

#include "core/option_values.h"
#include "core/text.h"

namespace cudawatch {
namespace {

constexpr std::string_view prefix = "CUDAWATCH_";

uint64_t parse_alignment(std::string_view value) {
  return uint64_t{1} << parse_choice(value, {"1", "2", "4", "8", "16", "32", "64", "128", "256", "512", "1024"});
}

uint64_t parse_limit(std::string_view value) {
  const uint64_t bytes = parse_size(value);
  if (bytes < 2 * MiB) throw OptionError("a size of at least 2 MiB, such as 11g, 11 GB or 1.5GiB");
  return bytes;
}

#define SET(field, parsed) [](Options& options, std::string_view value) { options.field = parsed; }

constexpr OptionSpec specs[] = {
    {"output", "DIR", "cudawatch-report", OptionUse::watch, "Folder for the journals and the report",
     SET(output, parse_path(value))},
    {"log-level", "debug|info|warning|error|off", "warning", OptionUse::watch,
     "What to print while the program runs; info adds warnings and notes as they are found",
     SET(log_level, LogLevel(parse_choice(value, {"debug", "info", "warning", "error", "off"})))},
    {"capacity-warn", "PERCENT", "90", OptionUse::watch, "Warn when the device is this full",
     SET(capacity_warn, parse_percent(value))},
    {"max-grid", "X,Y,Z", "", OptionUse::watch, "Also report launches too large for another card; they still run",
     SET(max_grid, parse_dimensions(value))},
    {"memory-limit", "SIZE", "", OptionUse::watch, "Act as a card with this much for the program's allocations",
     SET(memory_limit, parse_limit(value))},
    {"blame", "marks|sync|dump|off", "marks", OptionUse::watch,
     "How to find the kernel that faulted: progress marks, a wait after each launch, or a GPU core dump",
     SET(blame, Blame(parse_choice(value, {"marks", "sync", "dump", "off"})))},
    {"cupti", "on|off", "on", OptionUse::watch, "Subscribe to CUPTI, which sees the calls that the wrappers do not",
     SET(cupti, parse_switch(value))},
    {"guard", "after|before|off", "off", OptionUse::watch, "Place each device buffer against an unmapped page",
     SET(guard, Guard(parse_choice(value, {"off", "after", "before"})))},
    {"guard-align", "N", "16", OptionUse::watch, "The least alignment of a guarded buffer, in bytes",
     SET(guard_align, parse_alignment(value))},
    {"poison", "", "off", OptionUse::watch, "Fill new device memory with a NaN pattern",
     SET(poison, parse_switch(value))},
    {"check-nan", "", "off", OptionUse::watch, "Name the first kernel that produces a NaN or an infinity",
     SET(check_nan, parse_switch(value))},
    {"nan-kernels", "LIST", "", OptionUse::watch,
     "Check only kernels whose name holds one of these; * matches anything, and !NAME leaves kernels out",
     SET(nan_kernels, parse_list(value))},
    {"nan-types", "KERNEL=TYPE,...", "", OptionUse::watch,
     "Element types of an extern \"C\" kernel's arguments (f16, bf16, f32, f64 or -), with ; between kernels",
     SET(nan_types, parse_element_types(value))},
    {"fail-on", "LIST", "error", OptionUse::judge, "Severities and rules that are violations",
     SET(fail_on, parse_fail_on(value))},
    {"error-exitcode", "N", "", OptionUse::watch, "Exit status on a violation; 1 for `run`, unset for the bare library",
     SET(error_exitcode, static_cast<int>(parse_integer(value, 0, 255)))},
    {"max-peak", "SIZE", "", OptionUse::judge, "Budget for peak device memory", SET(max_peak, parse_size(value))},
    {"max-leak", "SIZE", "", OptionUse::judge, "Budget for leaked memory", SET(max_leak, parse_size(value))},
    {"baseline", "FILE", "", OptionUse::judge, "An earlier JSON report, whose findings pass",
     SET(baseline, parse_path(value))},
    {"baseline-tolerance", "PERCENT", "5", OptionUse::judge, "How far the peak may rise above the baseline's",
     SET(baseline_tolerance, parse_percent(value))},
    {"suppressions", "FILE", "", OptionUse::judge, "A file of rule:pattern lines",
     SET(suppressions, parse_path(value))},
    {"allow-no-cuda", "", "off", OptionUse::judge, "Pass even if no CUDA process was watched",
     SET(allow_no_cuda, parse_switch(value))},
};

#undef SET

std::string unknown_variable(std::string_view name) {
  std::vector<std::string> known;
  for (const OptionSpec& spec : specs) known.push_back(variable_of(spec));
  return text("{} is not an option; the options are {}", printable(name), join(known, ", "));
}

// Every word must be one of these, so that CUDAWATCH_OUTPUT_DIR is still taken for the mistake that it is.
bool describes_installation(std::string_view name) {
  constexpr std::array words{"BIN",    "BUILD",   "DIR",  "EXECUTABLE", "HOME",   "INCLUDE", "INSTALL",
                             "LIB",    "LIBRARY", "PATH", "PREFIX",     "REF",    "ROOT",    "SHA256",
                             "SOURCE", "SRC",     "TAG",  "URL",        "VERSION"};
  const std::vector<std::string_view> parts = split(name.substr(prefix.size()), '_');
  return std::all_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return std::find(words.begin(), words.end(), part) != words.end(); });
}

}  // namespace

bool FailOn::is_violation(Rule rule, Severity severity) const {
  // An exceeded budget fails the job whatever --fail-on says.
  if (rule == Rule::budget || (least && severity >= *least)) return true;
  // Naming a rule leaves out the findings that it lowers to notes, such as a framework's pool at exit.
  const bool excused = severity == Severity::note && info_of(rule).severity != Severity::note;
  return rules[static_cast<size_t>(rule)] && !excused;
}

std::span<const OptionSpec> option_specs() { return specs; }

std::string variable_of(const OptionSpec& spec) {
  std::string variable(prefix);
  for (char c : spec.name) variable += c == '-' ? '_' : static_cast<char>(c - 'a' + 'A');
  return variable;
}

Options default_options() {
  Options options;
  for (const OptionSpec& spec : specs) {
    if (!spec.default_value.empty()) spec.parse(options, spec.default_value);
  }
  return options;
}

void set_option(Options& options, const OptionSpec& spec, std::string_view spelled_as, std::string_view value) {
  try {
    spec.parse(options, value);
  } catch (const OptionError& forms) {
    throw OptionError(text("{}: '{}' is not valid; it takes {}", spelled_as, printable(value), forms.what()));
  }
}

Options options_from(const char* const* environment, std::vector<std::string>& problems) {
  Options options = default_options();
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const std::string_view name = entry.substr(0, entry.find('='));
    // An empty variable counts as unset, which is what CI templates produce.
    if (!name.starts_with(prefix) || name == run_id_variable || entry.size() <= name.size() + 1) continue;
    const auto* spec = std::find_if(std::begin(specs), std::end(specs),
                                    [&](const OptionSpec& candidate) { return variable_of(candidate) == name; });
    if (spec == std::end(specs) && describes_installation(name)) continue;
    try {
      if (spec == std::end(specs)) throw OptionError(unknown_variable(name));
      set_option(options, *spec, name, entry.substr(name.size() + 1));
    } catch (const OptionError& error) {
      problems.emplace_back(error.what());
    }
  }
  return options;
}

}  // namespace cudawatch
