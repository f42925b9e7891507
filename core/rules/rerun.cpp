#include "core/rules/rerun.h"

#include "core/option_values.h"
#include "core/text.h"

namespace cudawatch::rules {

std::vector<std::pair<std::string_view, std::string_view>> options_of(Check check) {
  // With no slack after a guarded buffer, a write just past its end faults.
  if (check == Check::guard) return {{"blame", "dump"}, {"guard", "after"}, {"guard-align", "1"}};
  return {{"blame", check == Check::sync ? "sync" : "dump"}};
}

std::string Rerun::command(Check check) const {
  std::map<std::string_view, std::string> values = options.given;
  for (const auto& [name, value] : options_of(check)) values[name] = value;
  std::vector<std::string> words{"cudawatch", "run", "--blame", values["blame"]};
  for (const OptionSpec& spec : option_specs()) {
    const auto given = values.find(spec.name);
    if (spec.use != OptionUse::watch || spec.name == "blame" || given == values.end()) continue;
    const bool is_switch = spec.value_name.empty();
    if (!is_switch || parse_switch(given->second)) words.push_back(text("--{}", spec.name));
    if (!is_switch) words.emplace_back(trim(given->second));
  }
  words.emplace_back("--");
  words.insert(words.end(), program.begin(), program.end());
  return shell_command(std::move(words));
}

void mark_uncertain(Finding& finding, const Rerun& rerun, Check check) {
  const std::string command = rerun.command(check);
  finding.certain = false;
  finding.settled_by = check;
  finding.details["settle_with"] = command;
  finding.hint = "to find out which, use --rerun, or: " + command;
}

}  // namespace cudawatch::rules
