#include "reports/dump/wording.h"

#include "core/kernel_name.h"
#include "core/rules/kernel_fault.h"
#include "core/text.h"
#include "reports/dump/device_limits.h"

namespace cudawatch {
namespace {

constexpr size_t max_frame_notes = 8;

std::string index_text(const Dim3& index) { return text("({},{},{})", index.x, index.y, index.z); }
Json index_json(const Dim3& index) { return Json::array({index.x, index.y, index.z}); }

// The compiler puts each file's static functions, CUDA's own among them, in a namespace of its making.
std::string function_name(const std::string& symbol) {
  const std::string name = signature_of(symbol).name;
  const size_t scope = name.starts_with("_INTERNAL_") ? name.find("::") : std::string::npos;
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

std::string frame_text(const DeviceFrame& frame) {
  const std::string function = frame.symbol.empty() ? "an inlined function" : short_name(function_name(frame.symbol));
  return frame.file.empty() ? function : text("{} at {}:{}", function, base_name(frame.file), frame.line);
}

std::string thread_note(const DeviceFault& fault) {
  const std::string_view error = kind_of(fault.exception).error;
  const std::string raised = error.empty() ? "raised" : text("{} raised", error);
  if (!fault.thread) return raised + " by a thread that had ended before the dump was taken";
  return text("{} in block {}, by {}thread {}", raised, index_text(fault.thread->block),
              fault.thread->exact ? "" : "the warp of ", index_text(fault.thread->thread));
}

// The innermost frame, then the way from the user's line out to the kernel.
std::vector<std::string> frame_notes(const DeviceFault& fault) {
  if (fault.frames.size() < 2) return {};
  std::vector<std::string> notes{"on the device in " + frame_text(fault.frames.front())};
  const DeviceFrame* site = fault.site();
  const size_t first = std::max<size_t>(site == nullptr ? 0 : site - fault.frames.data(), 1);
  for (size_t i = first; i < fault.frames.size() && notes.size() < max_frame_notes; ++i) {
    // A recursion repeats one call.
    std::string note = "called from " + frame_text(fault.frames[i]);
    if (note != notes.back()) notes.push_back(std::move(note));
  }
  return notes;
}

void add_details(Json& details, const DeviceFault& fault) {
  const FaultKind kind = kind_of(fault.exception);
  details["fault"] = kind.words;
  if (!kind.error.empty()) details["fault_error"] = kind.error;
  if (!fault.function.empty()) details["device_function"] = function_name(fault.function);
  details["offset"] = fault.offset;
  if (const DeviceFrame* site = fault.site()) {
    details["device_file"] = site->file;
    details["device_line"] = site->line;
  }
  if (fault.thread) {
    details["block_index"] = index_json(fault.thread->block);
    details["thread_index"] = index_json(fault.thread->thread);
    details["thread_exact"] = fault.thread->exact;
  }
}

// A finding has one next step, so a lesser one joins the notes.
void add_advice(Finding& finding, const std::string& advice) {
  (finding.hint.empty() ? finding.hint : finding.notes.emplace_back()) = advice;
}

void name_the_limit(Finding& finding, const LimitReached& limit, bool has_clue) {
  finding.details["limit"] = limit.limit;
  // A clue among the arguments is as good as a guess, but not as good as what the dump shows.
  if (limit.odds == LimitReached::Odds::shown || (limit.odds == LimitReached::Odds::likely && !has_clue))
    finding.hint.clear();
  add_advice(finding, limit.hint);
}

}  // namespace

std::string fault_text(const DeviceFault& fault) {
  const std::string_view kind = kind_of(fault.exception).words;
  if (const DeviceFrame* site = fault.site()) return text("{} at {}:{}", kind, base_name(site->file), site->line);
  if (fault.function.empty()) return text("{} at {:#x}", kind, fault.offset);
  return text("{} at {}+{:#x}", kind, short_name(function_name(fault.function)), fault.offset);
}

void describe_fault(Finding& finding, const std::string& symbol, const DeviceFault& fault) {
  finding.kernel = signature_of(symbol).name;
  finding.message = text("{} faulted: {}", short_name(finding.kernel), fault_text(fault));
  finding.certain = true;
  std::vector<std::string> notes = frame_notes(fault);
  notes.insert(notes.begin(), thread_note(fault));
  const std::optional<LimitReached> limit = limit_reached(fault);
  if (limit && !limit->evidence.empty()) notes.insert(notes.begin(), limit->evidence);
  finding.notes.insert(finding.notes.begin(), notes.begin(), notes.end());
  finding.dump_notes = notes.size();
  finding.settled_by = Check::none;
  add_details(finding.details, fault);
  // The library chose its hint before the kind of fault was known, and assumed a bad access.
  const bool has_clue = !finding.hint.empty() && !is_deliberate(fault.exception);
  if (!has_clue) finding.hint = kind_of(fault.exception).hint;
  if (limit) name_the_limit(finding, *limit, has_clue);
  if (is_misalignment(fault.exception)) rules::note_guard_alignment(finding);
  if (fault.site() == nullptr && !fault.function.empty()) {
    add_advice(finding, "build the kernel with -lineinfo to get its file and line");
  }
}

}  // namespace cudawatch
