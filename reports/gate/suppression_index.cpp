#include "reports/gate/suppression_index.h"

#include <algorithm>

#include "core/wildcard.h"

namespace cudawatch {
namespace {

constexpr size_t no_line = SIZE_MAX;

// The text between the wildcards, empty pieces included.
std::vector<std::string_view> pieces_of(std::string_view pattern) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start <= pattern.size(); start += pieces.back().size() + 1) {
    pieces.push_back(pattern.substr(start, pattern.find_first_of("*?", start) - start));
  }
  return pieces;
}

// A budget's stack is only that of the largest holder, so a line about that code must not lift the budget.
bool covers(const Suppression& suppression, Rule rule) {
  return suppression.rule ? *suppression.rule == rule || *suppression.rule == former_rule(rule) : rule != Rule::budget;
}

}  // namespace

SuppressionIndex::SuppressionIndex(const std::vector<Suppression>& suppressions) : suppressions_(suppressions) {
  std::map<std::string_view, size_t> uses;
  for (const Suppression& suppression : suppressions) {
    for (const std::string_view piece : pieces_of(suppression.pattern)) ++uses[piece];
  }
  // The best piece is one that few other patterns have, and few names.
  const auto cost = [&](std::string_view piece) { return std::tuple(piece.empty(), uses[piece], -std::ssize(piece)); };
  for (size_t line = 0; line < suppressions.size(); ++line) {
    const std::string& pattern = suppressions[line].pattern;
    by_pattern_[pattern].push_back(line);
    const std::vector<std::string_view> pieces = pieces_of(pattern);
    if (pieces.size() > 1) by_piece_[std::ranges::min(pieces, {}, cost)].push_back(line);
  }
}

const Suppression* SuppressionIndex::find(const ReportFinding& finding) {
  if (suppressions_.empty()) return nullptr;
  const Rule rule = finding.finding.rule;
  size_t first = no_line;
  for (const std::string& name : exact_names_of(finding)) first = std::min(first, first_spelling_out(rule, name));
  for (const std::string& name : names_of(finding)) first = std::min(first, first_matching(rule, name));
  return first != no_line ? &suppressions_[first] : nullptr;
}

size_t SuppressionIndex::first_spelling_out(Rule rule, std::string_view name) const {
  const auto same = by_pattern_.find(name);
  if (same == by_pattern_.end()) return no_line;
  const auto line = std::ranges::find_if(same->second, [&](size_t each) { return covers(suppressions_[each], rule); });
  return line != same->second.end() ? *line : no_line;
}

size_t SuppressionIndex::first_matching(Rule rule, const std::string& name) {
  const auto [answer, is_new] = answers_.try_emplace({rule, name});
  size_t& first = answer->second;
  if (!is_new) return first;
  first = first_spelling_out(rule, name);

  std::set<const std::vector<size_t>*> candidates;
  for (size_t start = 0; start <= name.size(); ++start) {
    for (size_t size = start == 0 ? 0 : 1; start + size <= name.size(); ++size) {
      const std::string_view part = std::string_view(name).substr(start, size);
      const auto filed = by_piece_.lower_bound(part);
      if (filed == by_piece_.end() || !filed->first.starts_with(part)) break;
      if (filed->first == part) candidates.insert(&filed->second);
    }
  }
  for (const std::vector<size_t>* lines : candidates) {
    for (const size_t line : *lines) {
      if (line >= first) break;
      if (covers(suppressions_[line], rule) && matches_wildcard(suppressions_[line].pattern, name)) first = line;
    }
  }
  return first;
}

}  // namespace cudawatch
