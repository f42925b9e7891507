#include "core/rules/rerun.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/text.h"

namespace cudawatch::rules {
namespace {

std::string for_a_shell(const std::string& word) { return shell_command({word}); }

std::string nan_types_text(const Options& options) {
  std::vector<std::string> kernels;
  for (const auto& [kernel, elements] : options.nan_types) {
    std::vector<std::string> names;
    for (const Element element : elements) names.emplace_back(format_of(element).name);
    kernels.push_back(text("{}={}", kernel, join(names, ",")));
  }
  return join(kernels, ";");
}

}  // namespace

std::string Rerun::with_blame(Blame blame) const {
  constexpr std::array blames{"marks", "sync", "dump", "off"};
  std::string line = text("cudawatch run --blame {}", blames[static_cast<size_t>(blame)]);
  if (options.guard != Guard::off) {
    line +=
        text(" --guard {} --guard-align {}", options.guard == Guard::after ? "after" : "before", options.guard_align);
  }
  if (options.poison) line += " --poison";
  if (options.check_nan) line += " --check-nan";
  if (!options.nan_kernels.empty()) line += " --nan-kernels " + for_a_shell(join(options.nan_kernels, ","));
  if (!options.nan_types.empty()) line += " --nan-types " + for_a_shell(nan_types_text(options));
  if (const std::optional<uint64_t> limit = options.memory_limit) {
    line += *limit % MiB == 0 ? text(" --memory-limit {}MiB", *limit / MiB) : text(" --memory-limit {}", *limit);
  }
  line += " --";
  for (const std::string& word : program) line += " " + for_a_shell(word);
  return line;
}

std::string Rerun::with_tight_guard() const {
  Rerun tight = *this;
  tight.options.guard = Guard::after;
  tight.options.guard_align = 1;
  return tight.with_blame(Blame::dump);
}

void mark_uncertain(Finding& finding, const std::string& command) {
  finding.certain = false;
  finding.details["settle_with"] = command;
  finding.hint = "to find out which: " + command;
}

}  // namespace cudawatch::rules
