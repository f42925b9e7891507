#include "core/journal/finding_codec.h"

#include <algorithm>
#include <atomic>
#include "core/hash.h"
#include "core/text.h"

namespace cudawatch {
namespace {

// The fields that are stored under their own names. To store another, add it here.
// clang-format off
#define FINDING_FIELDS(X)                                                                                       \
  X(topic) X(message) X(hint) X(notes) X(kernel) X(first_suspect) X(certain) X(details) X(stack_label) X(stack) \
  X(related) X(context) X(time_ns) X(label_has_shape) X(bytes) X(is_merged) X(retries) X(leaking) X(lasted_ns)  \
  X(is_collective) X(guard_align) X(awaits_dump) X(candidates) X(settled_by) X(suspects) X(scope)              \
  X(is_at_witness) X(is_expected)
#define RELATED_FIELDS(X) X(label) X(stack)
#define CANDIDATE_FIELDS(X) X(symbol) X(grid) X(block) X(finding) X(edge_clue) X(edge_hint)
#define RETRY_FIELDS(X) X(stack) X(count)
#define PROCESS_FIELDS(X)                                                                          \
  X(run_id) X(pid) X(parent_pid) X(host) X(rank) X(ranks) X(command) X(directory) X(started_unix_ns) \
  X(identity) X(dump_file)
// clang-format on

#define WRITE(field) write_key(json, #field, value.field);
#define READ(field) read_key(json, #field, value.field);

template <class T>
void write_key(Json& json, const char* key, const T& value) {
  json[key] = value;
}

template <class T>
void write_key(Json& json, const char* key, const std::optional<T>& value) {
  if (value) json[key] = *value;
}

template <class T>
T value_of(const Json& json) {
  // The library would cast a float of any size, which is undefined.
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) require(!json.is_number_float(), "a number is not whole");
  return json.get<T>();
}

template <class T>
void read_key(const Json& json, const char* key, T& value) {
  if (json.contains(key)) value = value_of<T>(json[key]);
}

template <class T>
void read_key(const Json& json, const char* key, std::optional<T>& value) {
  if (json.contains(key)) value = value_of<T>(json[key]);
}

uint32_t checksum_of(std::string_view json) { return static_cast<uint32_t>(hash_bytes(json)); }

Finding load_finding(const FindingRecord& state, std::string_view tail, const Snapshot& snapshot) {
  Finding finding = decode_finding(from_text(tail));
  require(has_known_ids(finding, snapshot), "a finding names an unknown stack or context");
  finding.count = state.count;
  finding.later_errors = state.later_errors;
  finding.received = state.received;
  finding.first_number = state.first_number;
  finding.last_number = state.last_number;
  finding.severity = std::min(state.severity, Severity::error);
  return finding;
}

}  // namespace

static void to_json(Json& json, const Dim3& value) { json = {value.x, value.y, value.z}; }
static void to_json(Json& json, const Finding& value) { json = encode_finding(value); }
static void to_json(Json& json, const RelatedStack& value) { RELATED_FIELDS(WRITE) }
static void to_json(Json& json, const Retry& value) { RETRY_FIELDS(WRITE) }
static void to_json(Json& json, const DumpCandidate& value) { CANDIDATE_FIELDS(WRITE) }

static void from_json(const Json& json, Dim3& value) {
  value = {value_of<uint32_t>(json.at(0)), value_of<uint32_t>(json.at(1)), value_of<uint32_t>(json.at(2))};
}
static void from_json(const Json& json, Finding& value) { value = decode_finding(json); }
static void from_json(const Json& json, RelatedStack& value) { RELATED_FIELDS(READ) }
static void from_json(const Json& json, Retry& value) { RETRY_FIELDS(READ) }
static void from_json(const Json& json, DumpCandidate& value){CANDIDATE_FIELDS(READ)}

Json encode_finding(const Finding& value) {
  Json json{{"rule", name_of(value.rule)}, {"severity", name_of(value.severity)}};
  FINDING_FIELDS(WRITE)
  return json;
}

Finding decode_finding(const Json& json) {
  Finding value;
  FINDING_FIELDS(READ)
  require(value.details.is_object(), "details is not an object");
  value.severity = severity_named(json.value("severity", "")).value_or(Severity::error);
  const auto rule = json.at("rule").get<std::string>();
  if (const std::optional<Rule> known = rule_named(rule)) {
    value.rule = *known;
  } else {
    // It keeps its severity, so that an error which this reader cannot name still fails the gate.
    value.rule = Rule::coverage;
    value.topic = text("rule {}: {}", rule, value.topic);
    value.notes.push_back(text("its rule is '{}', from a newer cudawatch", rule));
  }
  return value;
}

bool has_known_ids(const Finding& finding, const Snapshot& snapshot) {
  const auto has_known_stack = [&](const auto& each) { return is_none_or_in(each.stack, snapshot.stacks); };
  return has_known_stack(finding) && std::ranges::all_of(finding.retries, has_known_stack) &&
         std::ranges::all_of(finding.related, has_known_stack) && is_none_or_in(finding.context, snapshot.contexts) &&
         std::ranges::all_of(finding.candidates,
                             [&](const DumpCandidate& each) { return has_known_ids(each.finding, snapshot); });
}

Json encode_process(const ProcessInfo& value) {
  Json json;
  PROCESS_FIELDS(WRITE)
  return json;
}

ProcessInfo decode_process(const Json& json) {
  ProcessInfo value;
  PROCESS_FIELDS(READ)
  return value;
}

void ProcessRecord::load(Snapshot& snapshot, const RecordBody& body) const {
  snapshot.process = decode_process(from_text(body.tail));
}

void FindingRecord::load(Snapshot& snapshot, const RecordBody& body) const {
  snapshot.findings.push_back(load_finding(*this, body.tail, snapshot));
}

void RevisionRecord::load(Snapshot& snapshot, const RecordBody& body) const {
  Finding& revised = snapshot.findings.at(finding);
  const std::vector<Retry> retries = std::move(revised.retries);
  revised = load_finding({revised.count, revised.later_errors, revised.severity, 0, revised.received,
                          revised.first_number, revised.last_number},
                         body.tail, snapshot);
  std::copy_if(retries.begin(), retries.end(), std::back_inserter(revised.retries),
               [](const Retry& retry) { return retry.count != Retry::all; });
}

bool DraftRecord::store(std::string_view json) {
  const uint64_t next = current % copies.size() + 1;
  Copy& copy = copies[next - 1];
  if (json.size() > copy.json.size()) return false;
  std::ranges::copy(json, copy.json.begin());
  copy.bytes = static_cast<uint32_t>(json.size());
  copy.checksum = checksum_of(json);
  std::atomic_ref(current).store(next, std::memory_order_release);
  return true;
}

void DraftRecord::load(Snapshot& snapshot, const RecordBody&) const {
  if (current == 0) return;
  // In a live journal the current one may be being written again by now.
  for (const uint64_t number : {current - 1, current}) {
    const Copy& copy = copies[number % copies.size()];
    const std::string_view json = std::string_view(copy.json.data(), copy.json.size()).substr(0, copy.bytes);
    if (!json.empty() && copy.checksum == checksum_of(json))
      return snapshot.drafts.push_back(decode_finding(from_text(json)));
  }
  require(false, "a draft's checksum does not match");
}

std::string to_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json from_text(std::string_view json) {
  return Json::parse(json, [](int depth, Json::parse_event_t, Json&) {
    require(depth <= 16, "nested more than 16 deep");
    return true;
  });
}

}  // namespace cudawatch
