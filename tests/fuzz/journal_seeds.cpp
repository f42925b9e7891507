#include "core/journal/finding_codec.h"
#include "tests/fuzz/journal_records.h"
#include "tests/fuzz/seeds.h"

namespace cudawatch::test {
namespace {

using namespace std::string_literals;

constexpr ContextId context{1};
constexpr StackId stack{1};
constexpr SiteId site{1};

// Fragmented, with one call site that leaks and one that grows.
std::vector<RawRecord> small_records() {
  Finding finding = make_finding(Rule::out_of_memory, "out of memory", "a hint");
  finding.stack = stack;
  finding.context = context;
  finding.related = {{"earlier", stack}};
  finding.details["bytes"] = finding.bytes = GiB;
  finding.retries = {{stack, 1}};
  finding.candidates = {{"_Z5scalePfi", {8, 1, 1}, {64, 1, 1}, finding}};
  const std::string json = to_text(encode_finding(finding));
  const ContextRecord context_record{.capacity_bytes = 8 * GiB,
                                     .allocations = 200,
                                     .launches = 200,
                                     .now = {.live_bytes = 200 * MiB, .part_empty_bytes = GiB}};
  const SiteRecord leaking{.context = context, .stack = stack, .live_count = 1, .live_bytes = MiB};
  const SiteRecord growing{.context = context,
                           .stack = StackId{2},
                           .live_count = 199,
                           .live_bytes = 199 * MiB,
                           .high_mark = 199 * MiB,
                           .rises = 199,
                           .last_rise_tick = 400,
                           .longest_gap_ticks = 2,
                           .second_gap_ticks = 2,
                           .last_rise_launches = 200};
  return {
      raw(ProcessRecord{}, to_text(encode_process({.run_id = "run", .pid = 7, .rank = 0, .command = {"app"}}))),
      raw(ModuleRecord{}, "abcd\0/lib/libcufft.so.12"s),
      raw(HostFrameRecord{Language::python, 3}, "step\0train.py"s),
      raw(StackRecord{}, bytes_of(pack({.host = HostFrameId{1}}))),
      raw(StackRecord{}, bytes_of(pack({.module = ModuleId{1}, .address = 0x1000}))),
      raw(context_record),
      raw(leaking),
      raw(growing),
      raw(KernelRecord{.context = context}, "_Z5scalePfi"),
      raw(ConfigurationRecord{.kernel = KernelId{1}, .first_stack = stack}),
      raw(FindingRecord{}, json),
      raw(RevisionRecord{}, json),
      raw(RetryRecord{.count = 1, .stack = stack}),
  };
}

std::vector<RawRecord> large_records() {
  AllocationSlab slab;
  for (uint64_t i = 0; i < 4; ++i) {
    slab.slots[i] = {.site = site, .address = i * MiB, .bytes = KiB, .block = 1 + i / 2, .block_bytes = 2 * MiB};
  }
  return {raw(slab), raw(TimelineRecord{.context = context, .count = 3}),
          raw(BlockMapRecord{.context = context, .count = 2})};
}

}  // namespace

std::vector<std::string> journal_seeds() {
  std::vector<std::string> seeds{RawJournal{.records = small_records()}.bytes()};
  const RawJournal whole{{.flags = saw_wrappers | exited}, small_records()};
  seeds.push_back(whole.bytes());
  for (const RawRecord& record : large_records()) {
    RawJournal journal = whole;
    journal.records.push_back(record);
    seeds.push_back(journal.bytes());
  }
  return seeds;
}

}  // namespace cudawatch::test
