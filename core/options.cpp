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

constexpr OptionSpec specs[] = {
#define OPTION(Type, field, name, value_name, default_value, use, help, parsed) \
  {name,           value_name, default_value,                                   \
   OptionUse::use, help,       [](Options& options, std::string_view value) { options.field = parsed; }},
#include "core/options.inc"
#undef OPTION
};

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
  return (rules[static_cast<size_t>(rule)] || rules[static_cast<size_t>(former_rule(rule))]) && !excused;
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
    options.given[spec.name] = value;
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
    if (!name.starts_with(prefix) || entry.size() <= name.size() + 1) continue;
    if (name == run_id_variable || name == run_keys_variable || name == run_inputs_variable ||
        name == run_gate_variable)
      continue;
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
