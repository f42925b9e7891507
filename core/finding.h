#pragma once
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "core/ids.h"
#include "core/journal/values.h"
#include "core/rule.h"

namespace cudawatch {

using Json = nlohmann::json;

// Another place that explains a finding. Reports print "<label> at file:line in function".
struct RelatedStack {
  std::string label;
  StackId stack = StackId::none;
};

// So many of a finding's failures were followed, on their thread, by a success at `stack`. Source lines show whether
// that is the same place.
struct Retry {
  static constexpr uint64_t all = UINT32_MAX;  // version 1 journals have no count, and one retry in each revision

  StackId stack = StackId::none;
  uint64_t count = 0;
};

// What a rerun can add: --blame sync, --blame dump, or that with a guard that leaves no slack. Journals hold the
// numbers.
enum class Check : uint32_t { none, sync, dump, guard };
inline constexpr std::array<std::string_view, 4> check_names{"none", "sync", "dump", "guard"};

constexpr std::string_view name_of(Check check) { return name_in(check_names, check); }

struct DumpCandidate;

// Messages, labels and details are only for display. What another part needs to know gets a field of its own.
struct Finding {
  Rule rule = Rule::coverage;
  Severity severity = Severity::note;
  // Tells apart findings of one rule at one place, such as "grid.y". Holds no address, size or count, so that it is
  // the same in every run. Topics are frozen, even those that read as wording: users' baselines hold their hashes.
  std::string topic;
  std::string message;
  std::string hint;
  std::vector<std::string> notes;  // further lines, printed between the place and the hint
  std::string kernel;              // demangled, without parameters
  bool certain = true;
  Json details = Json::object();
  std::string stack_label;  // what happened at `stack`, such as "launched as <<<(1,1,1), (32,1,1)>>>"
  StackId stack = StackId::none;
  std::vector<RelatedStack> related;
  ContextId context = ContextId::none;
  uint64_t time_ns = 0;  // since the process first used CUDA
  uint64_t count = 1;
  uint64_t later_errors = 0;  // failed calls that followed from this cause

  bool label_has_shape = false;  // `stack_label` gives a launch's configuration
  uint64_t bytes = 0;            // leaked, grown or copied; ranks findings that merge, and counts towards --max-leak
  bool is_merged = false;        // past a cap it stands for findings at any place, so no baseline excuses it
  uint64_t received = 0;         // how many of `count` are failures that their caller was told of
  std::vector<Retry> retries;
  std::string first_suspect;  // where there is no `kernel`; it can differ between runs, so it is no part of an identity
  StackId leaking = StackId::none;  // out-of-memory: where tensors pile up, whose keeper is found only at exit
  uint64_t lasted_ns = 0;           // hang: up to `time_ns`
  bool is_collective = false;       // hang: it waits for other ranks
  uint64_t guard_align = 0;         // kernel-fault: --guard-align, if --guard was on
  bool awaits_dump = false;         // a GPU core dump will pick one of `candidates`, or show where a hang's warps are
  std::vector<DumpCandidate> candidates;
  size_t dump_notes = 0;  // how many of the first notes say what a dump has shown
  Check settled_by = Check::none;
  std::vector<std::string> suspects;  // the kernels, named as `kernel` is; empty unless it must be one of them

  // Of the guilty launch or allocation. If it is unset, the call in progress is guilty. FindingLog looks up its text.
  std::optional<ScopeId> scope_id;
  std::string scope;           // see core/scope.h; it is no part of an identity
  bool is_at_witness = false;  // `stack` only received the error
  bool is_expected = false;    // a test said that it would provoke this
  uint64_t first_number = 0;   // see FindingRecord
  uint64_t last_number = 0;
};

// The dump is read after the program has aborted, so the finding for each suspect is made beforehand.
struct DumpCandidate {
  std::string symbol;
  Dim3 grid;
  Dim3 block;
  Finding finding;
  // A clue and its hint that hold only if the dump names a block at the grid's far edge.
  std::string edge_clue;
  std::string edge_hint;
};

inline Finding make_finding(Rule rule, std::string message, std::string hint = {}) {
  return {.rule = rule, .severity = info_of(rule).severity, .message = std::move(message), .hint = std::move(hint)};
}

}  // namespace cudawatch
