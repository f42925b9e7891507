#include "reports/dump/refine.h"

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "core/file.h"
#include "core/rules/rerun.h"
#include "core/text.h"
#include "reports/dump/launches.h"
#include "reports/dump/stuck_warps.h"
#include "reports/dump/wording.h"

namespace cudawatch {
namespace {

constexpr uint64_t max_dump_bytes = 2 * GiB;

void remove_candidates(Snapshot& snapshot) {
  for (Finding& finding : snapshot.findings) finding.candidates.clear();
}

// The finding that the dump was taken for. One with a topic, such as a broken canary, has another cause.
Finding* suspects_in(Snapshot& snapshot) {
  Finding* first = nullptr;
  for (Finding& finding : snapshot.findings) {
    if (finding.awaits_dump) return &finding;
    if (finding.rule == Rule::kernel_fault && finding.topic.empty() && first == nullptr) first = &finding;
  }
  return first;
}

// The program may have been aborted before the library could record anything.
Finding& suspects_or_new(Snapshot& snapshot) {
  if (Finding* suspects = suspects_in(snapshot)) return *suspects;
  Finding finding = make_finding(Rule::kernel_fault, "a kernel faulted, and the driver wrote a GPU core dump");
  rules::mark_uncertain(finding, {{}, snapshot.process.command}, Check::sync);
  finding.hint += " (add any deep checks that this run had)";
  finding.time_ns = snapshot.duration_ns;
  return snapshot.findings.emplace_back(std::move(finding));
}

void keep_suspects(Finding* suspects, const std::string& reason) {
  if (suspects == nullptr) return;
  suspects->notes.push_back("the GPU core dump " + reason);
  suspects->details["dump_problem"] = reason;
}

// Some kinds say what to do, wherever they happened.
void keep_kind(Finding& suspects, const UnplacedFault& fault) {
  keep_suspects(&suspects, fault.what());
  if (!is_stack_overflow(fault.exception)) return;
  std::rotate(suspects.notes.begin(), suspects.notes.end() - 1, suspects.notes.end());
  suspects.dump_notes = 1;
  suspects.hint = raise_the_stack;
}

void replace(Finding& suspects, Finding guilty) {
  guilty.guard_align = suspects.guard_align;
  if (guilty.guard_align != 0) guilty.details["guard_align"] = guilty.guard_align;
  if (guilty.context == ContextId::none) guilty.context = suspects.context;
  guilty.count = suspects.count;
  guilty.is_expected = suspects.is_expected;
  guilty.time_ns = suspects.time_ns;
  guilty.later_errors = suspects.later_errors;
  suspects = std::move(guilty);
}

void blame(Finding& suspects, std::vector<BlamedLaunch> launches, const DeviceFault& fault) {
  if (launches.empty() && fault.kernels.size() == 1) {
    Finding unseen = make_finding(Rule::kernel_fault, {});
    unseen.notes.emplace_back("cudawatch did not see this launch, so it has no stack");
    launches.push_back({fault.kernels.front(), std::move(unseen)});
  }
  const auto is_another = [&](const BlamedLaunch& launch) { return launch.symbol != launches.front().symbol; };
  if (launches.empty() || std::any_of(launches.begin(), launches.end(), is_another)) {
    keep_suspects(&suspects, text("shows the fault ({}) in a function that several kernels share", fault_text(fault)));
    return;
  }
  replace(suspects, finding_among(launches));
  describe_fault(suspects, launches.front().symbol, fault);
}

void apply(Snapshot& snapshot, const DeviceFault& fault) {
  for (Finding& finding : snapshot.findings) {
    if (!finding.awaits_dump) continue;
    std::vector<BlamedLaunch> launches = matching_candidates(finding, fault);
    if (!launches.empty()) return blame(finding, std::move(launches), fault);
  }
  blame(suspects_or_new(snapshot), first_launches(fault, snapshot), fault);
}

bool is_plain_name(std::string_view name) {
  return name != "." && name != ".." && name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

void refine_with_file(Snapshot& snapshot, const std::filesystem::path& folder) {
  const std::string& name = snapshot.process.dump_file;
  if (!is_plain_name(name)) return keep_suspects(suspects_in(snapshot), "was not read: its name is not a plain one");
  const std::filesystem::path path = folder / name;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) {
    return keep_suspects(suspects_in(snapshot), text("is missing: there is no file {} beside the journal", name));
  }
  if (const std::optional<std::string> bytes = read_file(path, max_dump_bytes)) {
    // The library creates the file in advance, so a program that is running or was killed has an empty one.
    return bytes->empty() ? keep_suspects(suspects_in(snapshot), "is empty") : refine_with_dump(snapshot, *bytes);
  }
  const std::string reason = errno == EFBIG ? "is larger than " + size_text(max_dump_bytes)
                                            : "cannot be read: " + std::generic_category().message(errno);
  keep_suspects(&suspects_or_new(snapshot), reason);
}

}  // namespace

void refine_with_dump(Snapshot& snapshot, std::string_view dump_bytes) {
  try {
    if (Finding* hang = suspects_in(snapshot); hang != nullptr && hang->rule == Rule::hang) {
      add_stuck_warps(*hang, parse_triggered_dump(dump_bytes));
    } else if (const std::optional<DeviceFault> fault = parse_core_dump(dump_bytes)) {
      apply(snapshot, *fault);
    } else {
      keep_suspects(suspects_in(snapshot), "records no fault");
    }
  } catch (const UnplacedFault& fault) {
    keep_kind(suspects_or_new(snapshot), fault);
  } catch (const DumpError& error) {
    keep_suspects(&suspects_or_new(snapshot), error.what());
  }
  remove_candidates(snapshot);
}

Snapshot refined_by_dump(Snapshot snapshot, std::string_view journal_path) {
  if (!snapshot.process.dump_file.empty())
    refine_with_file(snapshot, std::filesystem::path(journal_path).parent_path());
  remove_candidates(snapshot);
  return snapshot;
}

}  // namespace cudawatch
