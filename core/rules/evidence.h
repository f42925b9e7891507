#pragma once
#include "core/finding.h"
#include "core/model/arguments.h"

namespace cudawatch::rules {

// What a launch's arguments say about why it went wrong.
struct Evidence {
  Json arguments = Json::array();
  std::vector<std::string> lines;  // the thread count, then one for each argument
  std::vector<std::string> clues;
  std::vector<RelatedStack> related;
  std::string hint;  // for the strongest clue
  int weight = 0;
  bool has_null = false;
  bool null_is_strongest = false;
  // That the grid has more threads than a buffer has elements. It is the weakest clue, and kept apart because other
  // evidence can rule it out.
  std::string edge_clue;
  std::string edge_hint;

  void accept_edge_clue();
};

// Gives only the clues that could explain the error `code`, which is 0 if unknown. Unless buffers are guarded, a small
// overrun faults only where it leaves the driver's page.
Evidence gather_evidence(const Launch& launch, const std::vector<Argument>& arguments, const StackTable& stacks,
                         int code, bool is_guarded);

void add_evidence(Finding& finding, const Evidence& evidence);

}  // namespace cudawatch::rules
