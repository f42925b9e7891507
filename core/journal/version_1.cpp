#include "core/journal/version_1.h"

#include "core/journal/finding_codec.h"

namespace cudawatch::version_1 {
namespace {

void upgrade_finding(Json& finding) {
  finding["label_has_shape"] = contains(finding.at("stack_label").get<std::string>(), "<<<");
  Json& related = finding.at("related");
  if (!related.empty() && related.back().at("label") == "the thread's next allocation succeeded") {
    const Json stack = related.back().at("stack");
    related.erase(related.size() - 1);
    finding["retries"] = Json::array({{{"stack", stack}, {"count", Retry::all}}});
  }
  Json& details = finding.at("details");
  for (const char* key : {"bytes", "guard_align", "candidates"}) {
    if (details.contains(key)) finding[key] = details[key];
  }
  if (details.erase("candidates") == 0) return;
  finding["awaits_dump"] = true;
  for (Json& candidate : finding["candidates"]) {
    Json& outcome = candidate.at("finding");
    upgrade_finding(outcome);
    if (contains(outcome.at("hint").get<std::string>(), "--blame")) outcome["hint"] = "";
  }
}

}  // namespace

RecordHeader upgrade_header(RecordHeader header) {
  constexpr RecordHeader arrays[] = {
      {AllocationSlab::type, 0, 48}, {TimelineRecord::type, 1, 272}, {BlockMapRecord::type, 3, 24}};
  for (const RecordHeader& array : arrays) {
    if (array.type != header.type) continue;
    header.slots_at = array.slots_at;
    header.slot_bytes = array.slot_bytes;
  }
  return header;
}

std::string upgrade_tail(RecordType type, std::string_view tail) {
  if (type != FindingRecord::type && type != RevisionRecord::type) return std::string(tail);
  Json finding = from_text(tail);
  upgrade_finding(finding);
  return to_text(finding);
}

}  // namespace cudawatch::version_1
