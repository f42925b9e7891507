#pragma once
#include <map>

#include "reports/gate/suppressions.h"

namespace cudawatch {

// Finds the lines that match a name without trying them all. Each pattern is filed under a piece of its plain text,
// and tried only on names that hold that piece.
class SuppressionIndex {
 public:
  // `suppressions` must outlive it.
  explicit SuppressionIndex(const std::vector<Suppression>& suppressions);

  // The first that matches, or null.
  const Suppression* find(const ReportFinding& finding);

 private:
  using Lines = std::map<std::string_view, std::vector<size_t>>;

  size_t first_spelling_out(Rule rule, std::string_view name) const;
  size_t first_matching(Rule rule, const std::string& name);

  const std::vector<Suppression>& suppressions_;
  Lines by_pattern_;
  Lines by_piece_;
  std::map<std::pair<Rule, std::string>, size_t> answers_;  // findings share their files and modules
};

}  // namespace cudawatch
