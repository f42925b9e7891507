#include "reports/reruns/rerun_record.h"

#include <regex>

#include "core/journal/finding_codec.h"
#include "core/text.h"
#include "reports/files.h"

namespace cudawatch {
namespace {

constexpr std::string_view rerun_marker = "-rerun-";

Check check_named(const std::string& name) {
  const auto* found = std::ranges::find(check_names, name);
  return found == check_names.end() ? Check::none : static_cast<Check>(found - check_names.begin());
}

}  // namespace

std::string rerun_id(std::string_view run_id, size_t number) { return text("{}{}{}", run_id, rerun_marker, number); }

// The whole form, since the bare library takes any id from its environment, and a rerun is left out of the gate.
bool is_rerun(std::string_view run_id) {
  static const std::regex form(text(R"(\d{{8}}-\d{{6}}-[0-9a-f]{{8}}({}\d{{1,2}}){{1,2}})", rerun_marker));
  return std::regex_match(run_id.begin(), run_id.end(), form);
}

std::string rerun_record_name(std::string_view run_id) { return text("{}.reruns.json", run_id); }

std::string encode_reruns(const RerunRecord& record) {
  Json json{{"declined", record.declined}, {"attempts", Json::array()}};
  for (const RerunAttempt& each : record.attempts) {
    json["attempts"].push_back(
        {{"id", each.id}, {"check", name_of(each.check)}, {"status", each.status}, {"cut_short", each.cut_short}});
  }
  return to_text(json) + '\n';
}

RerunRecord read_reruns(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  if (!file) return {};
  try {
    const Json json = from_text(read_all(file.get(), path, 64 * KiB));
    RerunRecord record{.declined = printable(json.value("declined", ""))};
    for (const Json& each : json.at("attempts")) {
      const Json& status = each.at("status");
      record.attempts.push_back({printable(each.value("id", "")), check_named(each.value("check", "")),
                                 status.is_number_integer() ? status.get<int>() : 0,
                                 printable(each.value("cut_short", ""))});
    }
    return record;
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace cudawatch
