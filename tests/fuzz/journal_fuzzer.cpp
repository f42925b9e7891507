// A journal is either refused with a JournalError, or gives findings whose ids are all valid, and a report that is
// valid UTF-8 in every format.
#include <algorithm>
#include <cstdlib>
#include <random>

#include "core/journal/reader.h"
#include "core/rules/state_rules.h"
#include "reports/formats/formats.h"
#include "reports/gate/gate.h"
#include "reports/report_builder.h"
#include "tests/fuzz/journal_records.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace cudawatch::test {
namespace {

void mutate_bytes(std::string& bytes, size_t max_size) {
  const size_t size = bytes.size();
  bytes.resize(max_size);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, max_size));
}

// One 8-byte field, mostly near the front, where a large record's used entries are.
void mutate_field(std::string& fixed, std::minstd_rand& random) {
  const size_t fields = std::min<size_t>(fixed.size() / 8, random() % 8 == 0 ? SIZE_MAX : 48);
  if (fields == 0) return;
  const size_t at = random() % fields * 8;
  std::string field = fixed.substr(at, 8);
  mutate_bytes(field, 8);
  field.resize(8);
  fixed.replace(at, 8, field);
}

void mutate_record(RawJournal& journal, std::minstd_rand& random) {
  std::vector<RawRecord>& records = journal.records;
  const auto any_record = [&] { return records.begin() + static_cast<ptrdiff_t>(random() % records.size()); };
  const auto record = any_record();
  switch (random() % 16) {
    case 0:
      records.erase(record);
      break;
    case 1:
      records.insert(any_record(), RawRecord(*record));
      break;
    case 2:
      journal.header.flags ^= 1U << random() % 4;
      break;
    case 3:
      journal.header.version = 1 + random() % journal_version;
      break;
    case 4:
      record->fixed.resize(random() % (record->fixed.size() + 16));
      break;
    case 5:
      record->header.slots_at = random() % 4;
      record->header.slot_bytes = random() % 320;
      break;
    default:
      if (record->tail.empty() || (!record->fixed.empty() && random() % 2 == 0)) {
        mutate_field(record->fixed, random);
      } else {
        mutate_bytes(record->tail, record->tail.size() + 64);
      }
  }
}

Origin origin_in(const Snapshot& snapshot, StackId id) {
  if (id == StackId::none) return {};
  std::vector<OwnedFrame> frames;
  for (const Frame& frame : snapshot.stacks.at(index_of(id))) {
    Library library = Library::program;
    if (frame.host != HostFrameId::none) library = library_of_host_frame(snapshot.host_frames.at(index_of(frame.host)));
    if (frame.module != ModuleId::none) library = library_of_module(snapshot.modules.at(index_of(frame.module)).path);
    frames.push_back({library, pack(frame)});
  }
  return origin_of(frames);
}

void check(const Snapshot& snapshot) {
  const OriginOf origin = [&](StackId id) { return origin_in(snapshot, id); };
  for (const Finding& finding : all_findings(snapshot, origin)) {
    origin(finding.stack);
    for (const RelatedStack& related : finding.related) origin(related.stack);
    if (finding.context != ContextId::none && index_of(finding.context) >= snapshot.contexts.size()) std::abort();
  }
}

// One that takes every path: budgets, suppressions and a baseline.
Gate strict_gate() {
  Gate gate{default_options(), parse_suppressions("growth:*fft*\n*:step.py:3", "file"),
            Baseline{.peak_by_command = {{"app", KiB}}}};
  gate.options.max_peak = gate.options.max_leak = KiB;
  gate.options.baseline = "file";
  return gate;
}

bool is_utf8(const std::string& bytes) {
  const Json value = bytes;
  const auto dumped = [&](Json::error_handler_t on_stray_bytes) { return value.dump(-1, ' ', false, on_stray_bytes); };
  return dumped(Json::error_handler_t::ignore) == dumped(Json::error_handler_t::replace);
}

void check_report(Snapshot snapshot) {
  static const Gate gate = strict_gate();
  ReportBuilder builder;
  builder.add(std::move(snapshot));
  Report report = std::move(builder).finish();
  apply_gate(gate, report);
  for (const Format& format : all_formats) {
    if (!is_utf8(format.render(report, {}))) std::abort();
  }
}

}  // namespace
}  // namespace cudawatch::test

// Plain mutations almost all stop at a checksum, so most are made inside one record, which is then summed afresh.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  using namespace cudawatch::test;
  std::minstd_rand random(seed);
  RawJournal journal = RawJournal::from({reinterpret_cast<const char*>(data), size});
  if (journal.records.empty() || random() % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);
  mutate_record(journal, random);
  return journal.bytes().copy(reinterpret_cast<char*>(data), max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  cudawatch::Snapshot snapshot;
  try {
    snapshot = cudawatch::parse_journal({reinterpret_cast<const char*>(data), size});
  } catch (const cudawatch::JournalError&) {
    return 0;
  }
  cudawatch::test::check(snapshot);
  cudawatch::test::check_report(std::move(snapshot));
  return 0;
}
