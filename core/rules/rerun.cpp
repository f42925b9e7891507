#include "core/rules/rerun.h"

#include <array>

#include "core/option_values.h"
#include "core/text.h"

namespace cudawatch::rules {

std::string Rerun::with_blame(Blame blame) const {
  constexpr std::array blames{"marks", "sync", "dump", "off"};
  std::vector<std::string> words{"cudawatch", "run", "--blame", blames[static_cast<size_t>(blame)]};
  for (const OptionSpec& spec : option_specs()) {
    const auto given = options.given.find(spec.name);
    if (spec.use != OptionUse::watch || spec.name == "blame" || given == options.given.end()) continue;
    const bool is_switch = spec.value_name.empty();
    if (!is_switch || parse_switch(given->second)) words.push_back(text("--{}", spec.name));
    if (!is_switch) words.emplace_back(trim(given->second));
  }
  words.emplace_back("--");
  words.insert(words.end(), program.begin(), program.end());
  return shell_command(std::move(words));
}

std::string Rerun::with_tight_guard() const {
  Rerun tight = *this;
  tight.options.given["guard"] = "after";
  tight.options.given["guard-align"] = "1";
  return tight.with_blame(Blame::dump);
}

void mark_uncertain(Finding& finding, const std::string& command) {
  finding.certain = false;
  finding.details["settle_with"] = command;
  finding.hint = "to find out which: " + command;
}

}  // namespace cudawatch::rules
