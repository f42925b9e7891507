#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/help.h"
#include "cli/terminal.h"
#include "core/text.h"
#include "reports/formats/formats.h"
#include "reports/sources.h"

namespace cudawatch {
namespace {

using Words = std::vector<std::string>;

constexpr int status_usage = 2;

// Warnings pass by default only because a project may have old ones. With a baseline, what is new is known.
void tighten_for_baseline(Options& options, bool has_fail_on_flag) {
  const char* variable = std::getenv("CUDAWATCH_FAIL_ON");
  const bool chosen = has_fail_on_flag || (variable != nullptr && *variable != '\0');
  if (!options.baseline.empty() && !chosen) options.fail_on.least = Severity::warning;
}

// One command's flags. Those from the option table are kept as typed, since their parser is the table's.
class CommandLine {
 public:
  CommandLine(const std::string& name, const std::string& description, const std::string& footer)
      : app_(description, "cudawatch " + name) {
    app_.footer(footer);
    app_.get_formatter()->column_width(34);
    app_.option_defaults()->take_last();
  }

  void accept_program() {
    add_table_flags(/*judging=*/false);
    add_table_flags(/*judging=*/true);
    add_source_flags();
    app_.prefix_command();
    app_.get_formatter()->label("OPTIONS", "OPTIONS] -- PROGRAM [ARGUMENTS...");
  }

  void accept_paths() {
    app_.add_option("PATH", request_.arguments, "Journals, or folders that hold them; the default is the output folder")
        ->type_name("")
        ->take_all();
    app_.add_option("--format", request_.format, "One of the formats below; the default is text")->type_name("FORMAT");
    app_.add_option("--run", request_.run, "Read only the run with this id, or the latest")->type_name("ID|latest");
    add_source_flags();
    add_table_flags(/*judging=*/true);
    app_.allow_extras();
  }

  void accept_folder() {
    app_.add_option("PATH", request_.arguments,
                    "A folder of journals, or one journal; the default is the output folder")
        ->type_name("")
        ->expected(1)
        ->take_all();
    add_symbols_flag();
    app_.allow_extras();
  }

  // Empty if it only had to print the help. Throws OptionError.
  std::optional<Request> parse(const Words& words) {
    // CLI11 never sees what follows "--", which it would try to interpret.
    const auto dashes = std::find(words.begin(), words.end(), "--");
    try {
      Words reversed(std::make_reverse_iterator(dashes), words.rend());
      app_.parse(reversed);
    } catch (const CLI::CallForHelp&) {
      std::cout << app_.help();
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      throw OptionError(text("{}; see {} --help", error.what(), app_.get_name()));
    }
    Words& arguments = request_.arguments;
    const Words rest = app_.remaining();
    if (!rest.empty() && rest.front().starts_with('-')) refuse_flag(rest.front());
    arguments.insert(arguments.end(), rest.begin(), rest.end());
    // Once the program has been named, a "--" is its own.
    if (dashes != words.end()) arguments.insert(arguments.end(), dashes + (rest.empty() ? 1 : 0), words.end());

    read_options();
    check_format();
    if (request_.source_root.empty()) request_.source_root = default_source_root();
    return request_;
  }

 private:
  void add_table_flags(bool judging) {
    for (const OptionSpec& spec : option_specs()) {
      if ((spec.use == OptionUse::judge) != judging) continue;
      const std::string flag = text("--{}", spec.name);
      std::string help(spec.help);
      CLI::Option* option = nullptr;
      if (spec.value_name.empty()) {
        option = app_.add_flag(flag)->description(help);
      } else {
        if (!spec.default_value.empty()) help += text(" (default: {})", spec.default_value);
        option = app_.add_option(flag)->description(help)->type_name(std::string(spec.value_name));
      }
      table_flags_.emplace_back(&spec, option->group(judging ? "Judging" : "Watching"));
    }
  }

  void add_symbols_flag() {
    app_.add_option("--symbols", request_.symbol_folders, "Look here too for modules and debug files; can be repeated")
        ->type_name("DIR")
        ->allow_extra_args(false)
        ->take_all();
  }

  void add_source_flags() {
    add_symbols_flag();
    app_.add_option("--source-root", request_.source_root,
                    "The repository, for relative paths and excerpts; the default is the current one")
        ->type_name("DIR");
  }

  [[noreturn]] void refuse_flag(const std::string& word) const {
    Words valid;
    for (const CLI::Option* option : app_.get_options()) {
      if (option->nonpositional()) valid.push_back("--" + option->get_lnames().front());
    }
    throw OptionError(text("{} is not an option of {}, which takes {}", word.substr(0, word.find('=')), app_.get_name(),
                           join(valid, ", ")));
  }

  void read_options() {
    Words problems;
    request_.options = options_from(environ, problems);
    if (!problems.empty()) throw OptionError(join(problems, "; "));
    for (const auto& [spec, option] : table_flags_) {
      if (option->count() == 0) continue;
      std::string value = option->results().back();
      if (spec->value_name.empty() && value == "true") value = "on";
      set_option(request_.options, *spec, text("--{}", spec->name), value);
      if (spec->use != OptionUse::judge) request_.watch_variables.emplace_back(variable_of(*spec), value);
    }
    const CLI::Option* fail_on = app_.get_option_no_throw("--fail-on");
    tighten_for_baseline(request_.options, fail_on != nullptr && fail_on->count() > 0);
  }

  void check_format() {
    Words valid;
    for (const Format& format : all_formats) valid.emplace_back(format.name);
    const std::string name = lowercase(trim(request_.format));
    if (std::find(valid.begin(), valid.end(), name) == valid.end()) {
      throw OptionError(text("--format cannot be '{}': give one of {}", request_.format, join(valid, ", ")));
    }
    request_.format = name;
  }

  CLI::App app_;
  Request request_;
  std::vector<std::pair<const OptionSpec*, const CLI::Option*>> table_flags_;
};

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string (*help)();
  int (*act)(const Request&);
  void (CommandLine::*accept)();
  int status_on_error;
};

constexpr std::array commands{
    Command{"run", "Watch a program and its children, and print the report to standard error", run_help, run_command,
            &CommandLine::accept_program, status_run_failed},
    Command{"report", "Render journals to standard output, even those of a killed or running process", report_help,
            report_command, &CommandLine::accept_paths, status_unreadable},
    Command{"check", "Gate a CI job: print the report, and fail on a violation", check_help, check_command,
            &CommandLine::accept_paths, status_unreadable},
    Command{"top", "Show a running job live: its memory, launches, streams and findings", top_help, top_command,
            &CommandLine::accept_folder, status_usage},
};

int execute(const Command& command, const Words& words) {
  CommandLine line(std::string(command.name), std::string(command.summary), command.help());
  (line.*command.accept)();
  std::optional<Request> request = line.parse(words);
  if (!request) return 0;
  if (request->arguments.empty()) {
    if (command.accept == &CommandLine::accept_program)
      throw OptionError("name the program to watch, as in: cudawatch run -- ./app");
    request->arguments.push_back(request->options.output);
  }
  return command.act(*request);
}

// The library has already warned about bad variables.
int execute_at_exit(const Words& words) {
  if (words.size() != 1) throw OptionError("at-exit is run by the library, with one journal");
  Words ignored;
  Request request{.options = options_from(environ, ignored), .arguments = words};
  tighten_for_baseline(request.options, false);
  return at_exit_command(request);
}

int execute_at_test(const Words& words) {
  if (words.size() != 2) throw OptionError("at-test is run by the pytest plugin, with a journal and a number");
  Request request{.options = gate_of_the_run(), .arguments = words};
  tighten_for_baseline(request.options, request.options.given.contains("fail-on"));
  return at_test_command(request);
}

std::string usage() {
  std::string out = "cudawatch names the bad launch, the full device and the first CUDA kernel that failed.\n\n";
  out += "Usage: cudawatch COMMAND [OPTIONS] ...\n\nCommands:\n";
  for (const Command& command : commands) out += text("  {:<8}{}\n", command.name, command.summary);
  return text("{}\n{}\n", out, general_help());
}

int dispatch(const std::string& name, const Words& words) {
  const auto command =
      std::find_if(commands.begin(), commands.end(), [&](const Command& candidate) { return candidate.name == name; });
  try {
    if (command != commands.end()) return execute(*command, words);
    if (name == "at-exit") return execute_at_exit(words);
    if (name == "at-test") return execute_at_test(words);
    if (name == "--version") {
      std::cout << "cudawatch " CUDAWATCH_VERSION "\n";
    } else if (name == "--help" || name == "-h" || name == "help") {
      std::cout << usage();
    } else {
      throw OptionError(text("'{}' is not a command: give run, report, check, top, --help or --version", name));
    }
    return 0;
  } catch (const std::exception& error) {
    say(error);
    return command != commands.end() ? command->status_on_error : status_usage;
  }
}

}  // namespace
}  // namespace cudawatch

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << cudawatch::usage();
    return cudawatch::status_usage;
  }
  return cudawatch::dispatch(argv[1], {argv + 2, argv + argc});
}
