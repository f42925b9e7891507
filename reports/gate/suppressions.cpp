#include "reports/gate/suppressions.h"

#include <algorithm>

#include "reports/gate/user_text.h"

namespace cudawatch {
namespace {

constexpr size_t longest_quote = 80;

// A # could start a comment, a * would match more, and outer spaces would be trimmed.
std::string as_pattern(std::string name) {
  std::replace_if(
      name.begin(), name.end(), [](char c) { return c == '#' || c == '*'; }, '?');
  if (name.starts_with(' ')) name.front() = '?';
  if (name.ends_with(' ')) name.back() = '?';
  return name;
}

// The path, and what is left of it without each leading folder.
std::vector<std::string> path_suffixes(const std::string& path) {
  std::vector<std::string> suffixes{lowercase(path)};
  for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    suffixes.push_back(lowercase(path.substr(slash + 1)));
  }
  return suffixes;
}

// A # inside a word is part of it, as in "{lambda()#1}".
std::string_view without_comment(std::string_view line) {
  if (line.starts_with('#') || line.starts_with("//")) return {};
  return trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
}

std::string rule_names() {
  std::vector<std::string> names;
  names.reserve(all_rules.size());
  for (const RuleInfo& info : all_rules) names.emplace_back(info.name);
  return join(names, ", ");
}

Suppression parse_line(std::string_view line, std::string_view file, size_t number) {
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) {
    refuse_line(file, number,
                text("'{}' has no colon; write rule:pattern, such as leak:load_model", clipped(line, longest_quote)));
  }
  const std::string rule = lowercase(trim(line.substr(0, colon)));
  const std::string_view pattern = trim(line.substr(colon + 1));
  if (rule != "*" && !rule_named(rule)) {
    refuse_line(file, number,
                text("'{}' is not a rule; give * or one of {}", clipped(rule, longest_quote), rule_names()));
  }
  if (pattern.empty()) refuse_line(file, number, text("the pattern is missing; {}:* matches every one", rule));
  if (printable(pattern) != pattern) refuse_line(file, number, "the pattern holds a control character or is not UTF-8");
  return {rule_named(rule), lowercase(pattern), text("{}:{}", rule, pattern), number};
}

}  // namespace

std::vector<Suppression> parse_suppressions(std::string_view bytes, std::string_view file) {
  std::vector<Suppression> suppressions;
  const std::string plain = plain_text(bytes, file);
  size_t number = 0;
  for (std::string_view line : split(plain, '\n')) {
    ++number;
    line = without_comment(line);
    if (!line.empty()) suppressions.push_back(parse_line(line, file, number));
  }
  return suppressions;
}

std::set<std::string> exact_names_of(const ReportFinding& item) {
  std::set<std::string> names{as_pattern(lowercase(item.finding.topic))};
  for (const StackFrame& frame : item.stack->through_site()) {
    if (frame.place->line == 0) continue;
    for (const std::string& file : path_suffixes(frame.place->file)) {
      names.insert(as_pattern(text("{}:{}", file, frame.place->line)));
    }
  }
  return names;
}

std::set<std::string> names_of(const ReportFinding& item) {
  std::set<std::string> names;
  const auto add_function = [&](const std::string& function) {
    std::string name = lowercase(function);
    names.insert({name, without_template_arguments(name), bare_name(name)});
    if (name.ends_with("_v2")) names.insert(name.substr(0, name.size() - 3));
  };
  const auto add_path = [&](const std::string& path) {
    for (std::string& suffix : path_suffixes(path)) names.insert(std::move(suffix));
  };
  add_function(item.finding.kernel);
  for (const StackFrame& frame : item.stack->through_site()) {
    const Place& place = *frame.place;
    add_function(place.function);
    add_path(place.file);
    add_path(place.module);
    const std::string module = lowercase(base_name(place.module));
    if (const size_t so = module.find(".so"); so != std::string::npos) {
      names.insert({module.substr(0, so), module.substr(0, so + 3)});
    }
    if (!frame.is_users()) names.insert(lowercase(name_of(frame.library)));
  }
  return names;
}

std::string suppression_for(const ReportFinding& item) {
  const Finding& finding = item.finding;
  const std::string_view rule = name_of(finding.rule);
  const auto line_for = [&](std::string_view name) { return text("{}:{}", rule, as_pattern(std::string(name))); };
  if (!finding.kernel.empty()) return line_for(finding.kernel);
  if (const Place* site = item.stack->site()) {
    // Not the function that it was inlined into, which another build may not do.
    const std::string function = bare_name(site->function);
    // Lambdas and Python's "<module>" and "main.<locals>.<genexpr>" have no name of their own.
    if (!function.empty() && function != "operator()" && !function.ends_with('.')) return line_for(function);
    const std::string_view file = base_name(site->file);
    if (!file.empty() && site->line != 0) return line_for(text("{}:{}", file, site->line));
    if (const std::string_view whole = file.empty() ? base_name(site->module) : file; !whole.empty()) {
      return text("{}  # wide: also hides new findings in this whole {}; build with -g for a narrower line",
                  line_for(whole), file.empty() ? "module" : "file");
    }
  }
  if (finding.topic.empty()) return text("{}:*  # wide: also hides every new finding of this rule", rule);
  return line_for(finding.topic) + "  # wide: also hides new findings with this topic, anywhere";
}

}  // namespace cudawatch
