#include "reports/formats/folded_notes.h"

#include <map>
#include <tuple>

#include "core/text.h"

namespace cudawatch {
namespace {

constexpr size_t max_other_places = 8;

struct Fold {
  size_t position = 0;
  size_t others = 0;
};

// A hang's lines are its own: which ranks waited, and where the host stood.
bool can_fold(const ReportFinding& item) {
  return !item.violation && !needs_attention(item.finding.rule, item.finding.severity) && item.stack->site() != nullptr;
}

void add_other_place(ReportFinding& first, const ReportFinding& other) {
  const std::string& message = other.finding.message;
  first.finding.related.push_back({message == first.finding.message ? "also" : text("also {},", message)});
  first.related.push_back(other.stack);
}

}  // namespace

std::vector<ReportFinding> with_notes_folded(std::span<const ReportFinding> findings) {
  std::vector<ReportFinding> shown;
  std::map<std::tuple<Rule, std::string_view, std::string_view, bool>, Fold> folds;
  for (const ReportFinding& item : findings) {
    if (can_fold(item)) {
      const Finding& note = item.finding;
      const auto [entry, is_first] =
          folds.try_emplace({note.rule, note.topic, note.kernel, item.known}, Fold{shown.size()});
      if (!is_first) {
        Fold& fold = entry->second;
        if (fold.others++ < max_other_places) add_other_place(shown[fold.position], item);
        continue;
      }
    }
    shown.push_back(item);
  }
  for (const auto& [key, fold] : folds) {
    if (fold.others <= max_other_places) continue;
    std::vector<std::string>& notes = shown[fold.position].finding.notes;
    notes.insert(notes.begin(), text("and at {}, which the JSON report lists",
                                     count_text(fold.others - max_other_places, "more place")));
  }
  return shown;
}

}  // namespace cudawatch
