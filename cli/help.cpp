#include "cli/help.h"

#include "core/rule.h"
#include "core/text.h"
#include "reports/formats/formats.h"

namespace cudawatch {
namespace {

constexpr std::string_view about_variables =
    "Each of these options can also be a variable: --fail-on is CUDAWATCH_FAIL_ON. The flag wins. The exceptions are\n"
    "--format, --run, --symbols and --source-root.\n\n";

std::string rule_table() {
  std::string table = "Rules:\n";
  for (const RuleInfo& info : all_rules)
    table += text("  {:<22}{:<9}{}\n", info.name, name_of(info.severity), info.summary);
  return table + "\n";
}

std::string format_table() {
  std::string table = "Formats:\n";
  for (const Format& format : all_formats) table += text("  {:<14}{}\n", format.name, format.summary);
  return table + "\n";
}

}  // namespace

std::string general_help() {
  return "Examples:\n"
         "  cudawatch run -- ./app input.dat\n"
         "  cudawatch top cudawatch-report\n"
         "  cudawatch report cudawatch-report --format html > report.html\n"
         "  cudawatch check cudawatch-report --fail-on error,capacity --max-peak 10GiB\n\n" +
         rule_table() + "cudawatch COMMAND --help gives a command's options and exit statuses.";
}

std::string run_help() {
  return std::string(about_variables) + rule_table() +
         "Exit status:\n"
         "  the program's, if that is not 0 (128 + the signal, if one ended it)\n"
         "  1, or --error-exitcode   a violation\n"
         "  125                      a bad option, a missing, unreadable or incomplete journal, or no CUDA process\n"
         "                           was watched and --allow-no-cuda is not given\n"
         "  126, 127                 the program could not be started, or was not found\n"
         "  0                        otherwise";
}

std::string report_help() {
  return std::string(about_variables) + format_table() +
         "Exit status:\n"
         "  0  the report was printed, whatever it found\n"
         "  2  a bad option, an unreadable journal, or a path with no journal";
}

std::string check_help() {
  return std::string(about_variables) + format_table() + rule_table() +
         "Exit status:\n"
         "  0  clean\n"
         "  1  a violation\n"
         "  2  a bad option, an unreadable or incomplete journal, or no CUDA process was watched";
}

std::string top_help() {
  return "When standard output is not a terminal, it prints once.\n\n"
         "Keys:\n"
         "  up, down, k, j   choose a process, or scroll the findings; also page up, page down, home and end\n"
         "  tab              the findings in full, and back\n"
         "  q, Ctrl-C        quit\n\n"
         "Exit status:\n"
         "  0  whatever it showed, even if the path has no journal yet\n"
         "  2  a bad option";
}

}  // namespace cudawatch
