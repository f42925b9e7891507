#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "core/journal/finding_codec.h"
#include "core/journal/reader.h"
#include "core/process.h"
#include "core/rules/state_rules.h"
#include "tests/fuzz/journal_records.h"
#include "tests/unit/core/watched.h"

namespace cudawatch::test {
namespace {

namespace fs = std::filesystem;
using testing::ExitedWithCode;

// The records that version 1 lacks.
void write_later_records(Watched& model, StackId stack, const Kernel& kernel) {
  model.memory.tensors.add(model.context, {Library::pytorch, first_address, MiB, stack});
  model.journal.add(KeeperRecord{stack, 1}, "the list `kept`");
  model.journal.add(
      StreamRecord{model.context.id, 2, StreamState::running, 0, kernel.id, Obstacle::none, stack, 0, 77, 3});
  model.journal.add(ThreadRecord{.crossings = 1, .stack = stack, .api = {"cudaFree"}, .id = 9});
  model.journal.add(LongestPauses{{Pause{5, 8, stack}}});
  model.findings.write_draft(*model.findings.new_draft(), make_finding(Rule::hang, "stuck"));
  model.journal.add(RetryRecord{0, 1, stack});
}

void expect_later_records(const Snapshot& read) {
  EXPECT_EQ(read.contexts.at(0).record.tensor_bytes, MiB);
  EXPECT_THAT(read.contexts[0].tensor_timeline, Not(IsEmpty()));
  EXPECT_EQ(read.tensor_sites.at(0).live_bytes, MiB);
  EXPECT_EQ(read.keepers.at(StackId{2}).phrase, "the list `kept`");
  EXPECT_EQ(read.streams.at(0).running_ns, 77);
  EXPECT_EQ(text_in(read.threads.at(0).api), "cudaFree");
  EXPECT_EQ(read.pauses.at(0).to_ns, 8);
  EXPECT_EQ(read.findings.at(0).retries.at(0).stack, StackId{2});
  EXPECT_EQ(read.findings.at(1).message, "stuck");
}

// One record of every type that version 1 has, and perhaps of the rest.
void write_sample(Watched& model, bool has_later_records = false) {
  model.journal.set(saw_cupti);
  const StackId native = model.at(0x1234, "libcufft.so.12");
  const StackId hosted = model.stacks.add(
      Stack{{.host = model.stacks.add(HostFrame{Language::java, "example.Main.run", "Main.java", 23})}});
  model.allocate(3 * MiB, native);
  model.free(model.allocate(KiB, hosted));
  model.memory.note_failure(model.context);

  const Kernel& kernel = model.kernels.add(model.context, {scale_symbol, {32, 1024, 16, 49136}});
  const LaunchShape shape{{4, 2, 1}, {64, 1, 1}, {2, 1, 1}, 128, LaunchStyle::extended};
  ConfigurationRecord* configuration = model.kernels.configuration(kernel, shape, hosted);
  KernelTable::count(kernel, configuration, true, 5);
  KernelTable::count(kernel, configuration, false);

  Finding finding = make_finding(Rule::launch_grid, "a draft", "a hint");
  finding.topic = "grid.y";
  finding.kernel = "scale";
  finding.stack = hosted;
  model.findings.report(finding);
  const FindingLog::Handle handle = model.findings.report(finding);
  finding.message = "scale never ran";
  finding.notes = {"a note"};
  finding.certain = false;
  finding.details["value"] = UINT64_MAX;
  finding.stack_label = "launched";
  finding.related = {{"allocated", native}};
  finding.context = model.context.id;
  model.findings.revise(handle, finding);
  model.findings.fold_later_error(handle);
  if (has_later_records) write_later_records(model, hosted, kernel);
  model.journal.finish(3);
}

void expect_sample_stacks(const Snapshot& read) {
  ASSERT_EQ(read.stacks.size(), 2);
  const Frame& caller = read.stacks[0].at(1);
  EXPECT_EQ(caller.address, 0x1234);
  EXPECT_EQ(read.modules.at(index_of(caller.module)).path, "app");
  EXPECT_EQ(read.modules.at(index_of(caller.module)).build_id, "ab12");
  const HostFrame& host = read.host_frames.at(index_of(read.stacks[1].at(0).host));
  EXPECT_EQ(host.language, Language::java);
  EXPECT_EQ(text("{} {}:{}", host.function, host.file, host.line), "example.Main.run Main.java:23");
}

void expect_sample_memory(const Snapshot& read) {
  const ContextSnapshot& context = read.contexts.at(0);
  EXPECT_STREQ(context.record.device_name.data(), "Card");
  EXPECT_EQ(context.record.limits.grid, hopper.grid);
  EXPECT_EQ(context.record.capacity_bytes, 8 * GiB);
  EXPECT_EQ(context.record.allocations, 2);
  EXPECT_EQ(context.record.now.rounding_bytes, MiB);
  EXPECT_EQ(context.record.at_peak.live_bytes, 3 * MiB + KiB);
  EXPECT_EQ(context.record.peak_backing_bytes, 6 * MiB);
  ASSERT_THAT(context.timeline, Not(IsEmpty()));
  EXPECT_EQ(context.timeline.back().live_by_owner[static_cast<size_t>(Library::cufft)], 3 * MiB);
  ASSERT_EQ(context.block_maps.size(), 2);
  EXPECT_EQ(context.block_maps[1].moment, Moment::failure);
  EXPECT_EQ(context.block_maps[1].cells.at(0).bytes, 4 * MiB);
  ASSERT_EQ(read.allocations.size(), 1);
  EXPECT_EQ(read.allocations[0].address, first_address);
  EXPECT_EQ(read.sites.at(index_of(read.allocations[0].site)).owner, Library::cufft);
  EXPECT_EQ(read.sites.at(1).bytes_at_peak(context.record), KiB);
}

void expect_sample_launches(const Snapshot& read) {
  EXPECT_EQ(read.contexts.at(0).record.launches, 5);
  EXPECT_EQ(read.kernels.at(0).symbol, scale_symbol);
  EXPECT_EQ(read.kernels[0].record.limits.max_dynamic_shared, 49136);
  EXPECT_EQ(read.configurations.at(0).shape,
            (LaunchShape{{4, 2, 1}, {64, 1, 1}, {2, 1, 1}, 128, LaunchStyle::extended}));
  EXPECT_EQ(read.configurations[0].launches, 5);
  EXPECT_EQ(read.configurations[0].refused, 1);
}

void expect_sample(const Snapshot& read, bool has_later_records = false) {
  EXPECT_EQ(text("{} {} {}", read.process.run_id, read.process.host, read.process.pid), "run node 7");
  EXPECT_EQ(read.process.rank, 3);
  EXPECT_THAT(read.process.command, ElementsAre("./app", "input"));
  EXPECT_EQ(read.ending, Ending::exited);
  EXPECT_EQ(read.exit_status, 3);
  EXPECT_TRUE(read.saw_cupti && !read.saw_wrappers && !read.incomplete);
  expect_sample_stacks(read);
  expect_sample_memory(read);
  expect_sample_launches(read);

  if (has_later_records) expect_later_records(read);
  ASSERT_EQ(read.findings.size(), has_later_records ? 2 : 1);
  EXPECT_EQ(read.findings[0].count, 2);
  EXPECT_EQ(read.findings[0].later_errors, 1);
  const Json finding = encode_finding(read.findings[0]);
  const Json expected = from_text(R"({
    "rule": "launch-grid", "severity": "error", "topic": "grid.y", "message": "scale never ran", "hint": "a hint",
    "notes": ["a note"], "kernel": "scale", "certain": false, "details": {"value": 18446744073709551615},
    "stack_label": "launched", "stack": 2, "related": [{"label": "allocated", "stack": 1}], "context": 1})");
  for (const auto& field : expected.items()) EXPECT_EQ(finding.at(field.key()), field.value()) << field.key();
}

std::string refusal_of(std::string_view bytes) {
  try {
    parse_journal(bytes);
  } catch (const JournalError& error) {
    return error.what();
  }
  return "accepted";
}

class JournalFile : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root.data()), nullptr); }
  void TearDown() override { fs::remove_all(root); }

  std::string path() const { return root + "/run.node.7.journal"; }

  std::string sample_bytes() {
    Watched model(root);
    write_sample(model);
    return read_file(path(), GiB).value_or("");
  }

  std::string root = testing::TempDir() + "cudawatch-test-XXXXXX";
};

TEST_F(JournalFile, GivesBackAllThatWasWritten) {
  Watched model(root);
  write_sample(model, true);
  EXPECT_EQ(model.journal.whole_file(), path());
  expect_sample(read_journal(path()), true);
  expect_sample(model.snapshot(), true);
}

// Never write these files again: they stand for the journals that users have kept.
TEST(JournalVersion1, OpensWhole) { expect_sample(read_journal(FIXTURES_DIR "/journals/version-1.journal")); }
TEST(JournalVersion2, OpensWhole) { expect_sample(read_journal(FIXTURES_DIR "/journals/version-2.journal"), true); }

TEST(JournalVersion1, GivesTypedFieldsForItsLabelsAndDetails) {
  RawJournal journal = RawJournal::from(read_file(FIXTURES_DIR "/journals/version-1.journal", MiB).value_or(""));
  journal.records.push_back(raw(FindingRecord{}, R"({"rule": "out-of-memory", "stack_label": "requested",
      "details": {"bytes": 5}, "related": [{"label": "the thread's next allocation succeeded", "stack": 2}]})"));
  journal.records.push_back(raw(FindingRecord{}, R"({"rule": "kernel-fault", "stack_label": "", "related": [],
      "details": {"guard_align": 16, "candidates": [{"symbol": "k", "grid": [8, 1, 1], "block": [64, 1, 1], "finding": {
          "rule": "kernel-fault", "stack_label": "launched as <<<(8,1,1), (64,1,1)>>>", "related": [], "details": {},
          "hint": "--blame dump gives the line on the device"}}]}})"));
  const Snapshot read = parse_journal(journal.bytes());
  const Finding& failure = read.findings.at(1);
  ASSERT_EQ(failure.retries.size(), 1);
  EXPECT_EQ(failure.retries[0].stack, StackId{2});
  EXPECT_EQ(failure.retries[0].count, Retry::all);
  EXPECT_EQ(failure.bytes, 5);
  EXPECT_TRUE(failure.related.empty());
  const Finding& fault = read.findings.at(2);
  EXPECT_TRUE(fault.awaits_dump);
  EXPECT_EQ(fault.guard_align, 16);
  EXPECT_EQ(to_text(fault.details), R"({"guard_align":16})");
  EXPECT_EQ(fault.candidates.at(0).grid.x, 8);
  EXPECT_TRUE(fault.candidates[0].finding.label_has_shape);
  EXPECT_EQ(fault.candidates[0].finding.hint, "");
}

// The sample as another release might have written it.
class OtherRelease : public testing::Test {
 protected:
  OtherRelease() {
    Watched model;
    write_sample(model);
    journal = RawJournal::from(model.journal.bytes());
  }

  template <class Record>
  RawRecord& first() {
    return *std::ranges::find(journal.records, Record::type, [](auto& record) { return record.header.type; });
  }

  template <class Record, class Field>
  void set(Field Record::*field, Field value) {
    auto record = read_prefix<Record>(first<Record>().fixed);
    record.*field = value;
    first<Record>().fixed = bytes_of(record);
  }

  // New bytes are all ones, so that reading them would show.
  static void resize_slots(RawRecord& record, uint8_t slots_at, uint16_t slot_bytes) {
    const size_t start = size_t{record.header.slots_at} * 8;
    const auto resized = [](std::string bytes, size_t size) { return bytes.append(size, '\xff').substr(0, size); };
    std::string fixed = resized(record.fixed.substr(0, start), size_t{slots_at} * 8);
    for (size_t at = start; at < record.fixed.size(); at += record.header.slot_bytes) {
      fixed += resized(record.fixed.substr(at, record.header.slot_bytes), slot_bytes);
    }
    record = {{record.header.type, slots_at, slot_bytes}, fixed};
  }

  Snapshot read() const { return parse_journal(journal.bytes()); }

  RawJournal journal;
};

TEST_F(OtherRelease, MayAddRecordTypes) {
  journal.records.insert(journal.records.begin() + 3, {{RecordType{200}}, "a fixed part", "a tail"});
  expect_sample(read());
}

TEST_F(OtherRelease, MayAddFieldsToEveryRecordSlotAndTail) {
  for (RawRecord& record : journal.records) {
    if (record.header.slot_bytes != 0) {
      resize_slots(record, record.header.slots_at + 2, record.header.slot_bytes + 8);
    } else {
      record.fixed.append(24, '\xff');
    }
    if (record.tail.starts_with("{\"")) {
      record.tail.insert(1, R"("new": {"range": [-1.5, 1e30]},)");
    } else if (record.header.type != StackRecord::type) {
      record.tail.append(1, '\0').append("new");
    }
  }
  expect_sample(read());
}

TEST_F(OtherRelease, MayLackFieldsWhichThenKeepTheirDefaults) {
  first<KernelRecord>().fixed.resize(offsetof(KernelRecord, refused));
  resize_slots(first<AllocationSlab>(), 0, offsetof(AllocationRecord, time_ns));
  resize_slots(first<BlockMapRecord>(), offsetof(BlockMapRecord, count) / 8, sizeof(BlockCell));
  journal.records.push_back({{FindingRecord::type}, "", R"({"rule": "leak"})"});
  const Snapshot older = read();
  EXPECT_EQ(older.kernels.at(0).record.launches, 5);
  EXPECT_EQ(older.kernels[0].record.refused, 0);
  EXPECT_EQ(older.allocations.at(0).bytes, 3 * MiB);
  EXPECT_EQ(older.allocations[0].block_bytes, 0);
  EXPECT_TRUE(older.contexts.at(0).block_maps.at(0).cells.empty());
  EXPECT_EQ(older.findings.at(1).count, 1);
  EXPECT_TRUE(older.findings[1].certain);
}

TEST_F(OtherRelease, MayAddValuesToEnums) {
  set(&SiteRecord::kind, Kind{99});
  set(&SiteRecord::owner, Library{owner_slots - 1});
  set(&HostFrameRecord::language, Language{99});
  set(&BlockMapRecord::moment, Moment{99});
  set(&FindingRecord::severity, Severity{99});
  const Snapshot newer = read();
  EXPECT_EQ(name_of(newer.sites.at(0).kind), "unknown");
  EXPECT_EQ(name_of(newer.sites[0].owner), "unknown");
  EXPECT_EQ(name_in(language_names, newer.host_frames.at(0).language), "unknown");
  EXPECT_EQ(newer.contexts.at(0).block_maps.size(), 1);
  EXPECT_THAT(labels_of(all_findings(newer, [](StackId) { return Origin{}; })), ElementsAre("error launch-grid"));
}

TEST_F(OtherRelease, MayAddARuleWhoseErrorsStayErrors) {
  journal.records.push_back(raw(FindingRecord{.severity = Severity::error}, R"({"rule": "new", "message": "stuck"})"));
  const Finding finding = read().findings.at(1);
  EXPECT_THAT(labels_of({finding}), ElementsAre("error coverage"));
  EXPECT_EQ(finding.message, "stuck");
  EXPECT_THAT(finding.notes, ElementsAre("its rule is 'new', from a newer cudawatch"));
}

TEST_F(JournalFile, HoldsEveryAnnouncedFindingAfterAKill) {
  const auto die_announcing = [&] {
    Model model(root, {.run_id = "run", .pid = 7, .host = "node"}, [](const Finding&) { raise(SIGKILL); });
    model.memory.add(model.contexts.open({}), {.address = first_address, .bytes = MiB});
    model.findings.report(make_finding(Rule::invalid_free, "the last words"));
  };
  EXPECT_EXIT(die_announcing(), testing::KilledBySignal(SIGKILL), "");
  const Snapshot read = read_journal(path());
  EXPECT_EQ(read.ending, Ending::killed);
  EXPECT_FALSE(read.incomplete);
  EXPECT_EQ(read.findings.at(0).message, "the last words");
  EXPECT_EQ(read.allocations.at(0).bytes, MiB);
}

TEST_F(JournalFile, ShowsThatItsProcessStillRuns) {
  const Journal journal(root, {.pid = getpid(), .identity = process_identity(getpid())});
  EXPECT_EQ(read_journal(journal.whole_file()).ending, Ending::running);
  const Journal same_pid(root, {.pid = getpid(), .identity = "an earlier process"});
  EXPECT_EQ(read_journal(same_pid.whole_file()).ending, Ending::killed);
}

TEST_F(JournalFile, IsNotChangedByThreadsThatOutliveTheExit) {
  Watched model(root);
  write_sample(model);
  for (int i = 0; i < 10000; ++i) model.allocate(KiB, model.at(1));
  expect_sample(read_journal(path()));
  EXPECT_EQ(model.snapshot().allocations.size(), 10001);
}

TEST_F(JournalFile, KeepsRecordsOfAnySizeInPlaceAsItGrows) {
  for (const std::string& folder : {root, std::string()}) {
    Watched model(folder);
    std::vector<KernelRecord*> records;
    for (size_t i = 0; i < 300; ++i) {
      records.push_back(model.journal.add(KernelRecord{model.context.id}, std::string(i * i, 'k')));
    }
    for (size_t i = 0; i < records.size(); ++i) records[i]->launches = i;
    model.journal.finish(0);
    const Snapshot read = folder.empty() ? model.snapshot() : read_journal(path());
    ASSERT_EQ(read.kernels.size(), records.size());
    for (size_t i = 0; i < records.size(); ++i) {
      ASSERT_EQ(std::pair(read.kernels[i].record.launches, read.kernels[i].symbol.size()), std::pair(i, i * i));
      ASSERT_EQ(records[i]->launches++, i);
    }
  }
}

TEST_F(JournalFile, NeverTakesTheDescriptorOfAClosedStream) {
  const auto open_with_none = [&] {
    for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);
    const Descriptor ours(open(root.c_str(), O_RDONLY));
    _exit(ours.get() > STDERR_FILENO && open(root.c_str(), O_RDONLY) == STDIN_FILENO ? 0 : 1);
  };
  EXPECT_EXIT(open_with_none(), ExitedWithCode(0), "");
}

TEST_F(JournalFile, CutAnywhereGivesWhatIsIntactAndSaysSo) {
  const std::string whole = sample_bytes();
  size_t intact = 0;
  for (size_t size = sizeof(JournalHeader); size < whole.size(); size += size < 2000 ? 1 : 97) {
    const Snapshot read = parse_journal(whole.substr(0, size));
    ASSERT_TRUE(read.incomplete) << size;
    ASSERT_THAT(read.findings.back().message, HasSubstr("truncated"));
    const size_t records = read.stacks.size() + read.sites.size() + read.kernels.size() + read.findings.size();
    ASSERT_GE(records, std::exchange(intact, records)) << size;
  }
  EXPECT_EQ(parse_journal(whole.substr(0, whole.size() - 1)).findings.at(0).message, "a draft");
  EXPECT_THAT(refusal_of(whole.substr(0, 20)), HasSubstr("truncated"));
  EXPECT_THAT(refusal_of(""), HasSubstr("truncated"));
}

TEST_F(JournalFile, WithAnyBitFlippedNeverReadsAsWhole) {
  const std::string whole = sample_bytes();
  for (size_t at = 0; at < whole.size(); at += at < 200 ? 1 : 61) {
    std::string bytes = whole;
    bytes[at] = static_cast<char>(bytes[at] ^ (1 << at % 8));
    // A larger length in the header cannot be told from a file that was cut.
    if (refusal_of(bytes) == "accepted") {
      ASSERT_TRUE(parse_journal(bytes).incomplete) << at;
    }
  }
}

TEST(Journal, ThatWasNeverSealedStillChecksItsRecords) {
  Watched model;
  model.findings.report(make_finding(Rule::leak, "some words"));
  std::string bytes = model.journal.bytes();
  bytes[bytes.find("some words")] = 'S';
  EXPECT_THAT(refusal_of(bytes), testing::MatchesRegex("corrupt at byte [0-9]+: .*checksum.*"));
}

TEST(Journal, WithRecordsThatMakeNoSenseIsRefused) {
  const auto refusal = [](const auto& fixed, const std::string& tail = {}) {
    Watched model;
    model.journal.add(fixed, tail);
    return refusal_of(model.journal.bytes());
  };
  Finding stray = make_finding(Rule::leak, "");
  stray.stack = StackId{9};
  EXPECT_THAT(refusal(FindingRecord{}, to_text(encode_finding(stray))), HasSubstr("unknown stack"));
  EXPECT_THAT(refusal(FindingRecord{}, std::string(100000, '[')), HasSubstr("nested"));
  EXPECT_THAT(refusal(SiteRecord{.context = ContextId{2}}), HasSubstr("call site is malformed"));
  EXPECT_THAT(refusal(TimelineRecord{ContextId{1}, 257}), HasSubstr("timeline is malformed"));
  Finding suspects = make_finding(Rule::kernel_fault, "");
  suspects.candidates = {{.finding = stray}};
  EXPECT_THAT(refusal(FindingRecord{}, to_text(encode_finding(suspects))), HasSubstr("unknown stack"));
}

TEST_F(JournalFile, FromANewerVersionOrOfAnotherKindIsRefusedByName) {
  std::string bytes = sample_bytes();
  bytes[offsetof(JournalHeader, version)] = static_cast<char>(journal_version + 1);
  EXPECT_THAT(refusal_of(bytes), HasSubstr(text("newer cudawatch: its format is version {}", journal_version + 1)));
  EXPECT_EQ(refusal_of("{\"schema\": 1}"), "not a cudawatch journal");
  fs::resize_file(path(), max_journal_bytes + 1);
  EXPECT_THAT([&] { read_journal(path()); }, testing::ThrowsMessage<JournalError>(HasSubstr("at most 1 GiB")));
}

TEST(Journal, WithANumberThatNoIntegerHoldsIsRefused) {
  EXPECT_THROW(decode_process(from_text(R"({"pid": 11111111111111111111111111111111111111})")), std::invalid_argument);
  EXPECT_THROW(decode_finding(from_text(R"({"rule": "leak", "stack": -1.5})")), std::invalid_argument);
}

TEST(Journal, KeepsInvalidUtf8AsReplacementCharacters) {
  Watched model;
  model.findings.report(make_finding(Rule::leak, "a\xffz"));
  EXPECT_EQ(model.snapshot().findings.at(0).message, "a\uFFFDz");
}

// Exits with the number of troubles it was told of, once the whole model has been found in memory.
void outgrow_the_disk(const std::string& folder, rlim_t room) {
  const rlimit limit{room, room};
  setrlimit(RLIMIT_FSIZE, &limit);
  int troubles = 0;
  Watched model(folder, [&](const std::string&) { ++troubles; });
  model.findings.report(make_finding(Rule::invalid_free, "early"));
  for (int i = 0; i < 20000; ++i) model.allocate(KiB, model.at(1));
  model.journal.finish(0);
  _exit(model.journal.whole_file().empty() && model.snapshot().allocations.size() == 20000 ? troubles : 99);
}

TEST_F(JournalFile, GoesOnInMemoryWhenTheDiskFills) {
  EXPECT_EXIT(outgrow_the_disk(root, 256 * KiB), ExitedWithCode(1), "");
  const Snapshot read = read_journal(path());
  EXPECT_TRUE(read.incomplete);
  EXPECT_EQ(read.findings.at(0).message, "early");
}

TEST_F(JournalFile, LeavesAFileThatIsRefusedOnADiskThatWasFull) {
  for (const rlim_t room : {0, 4096}) {
    EXPECT_EXIT(outgrow_the_disk(root, room), ExitedWithCode(1), "");
    EXPECT_THAT([&] { read_journal(path()); }, testing::ThrowsMessage<JournalError>(HasSubstr("no room to write it")));
    fs::remove(path());
    EXPECT_TRUE(fs::is_empty(root));
  }
}

TEST_F(JournalFile, GoesOnInMemoryWhenTheFolderCannotBeMade) {
  std::ofstream(root + "/file") << "in the way";
  std::vector<std::string> troubles;
  Watched model(root + "/file/out", [&](const std::string& why) { troubles.push_back(why); });
  write_sample(model);
  expect_sample(model.snapshot());
  EXPECT_THAT(troubles, ElementsAre(HasSubstr("/file/out: Not a directory")));
}

TEST_F(JournalFile, KeepsGrowingAfterTheProgramChangesFolder) {
  const fs::path before = fs::current_path();
  fs::current_path(root);
  Watched model("out");
  fs::current_path(before);
  for (int i = 0; i < 10000; ++i) model.allocate(KiB, model.at(1));
  EXPECT_EQ(read_journal(root + "/out/run.node.7.journal").allocations.size(), 10000);
}

TEST_F(JournalFile, IsForItsOwnerOnly) {
  const mode_t before = umask(0);
  const Watched model(root + "/a/b");
  umask(before);
  EXPECT_EQ(fs::status(root + "/a").permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(root + "/a/b").permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(model.journal.whole_file()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(JournalFile, NeitherReplacesAnotherNorLeavesItsFolder) {
  const Watched first(root);
  const Watched after_exec(root);
  EXPECT_EQ(after_exec.journal.whole_file(), root + "/run.node.7.2.journal");
  EXPECT_EQ(fs::path(Journal(root, {.run_id = "../run"}).whole_file()).parent_path(), root);
}

TEST_F(JournalFile, FollowsNoSymlinkPlantedUnderItsName) {
  std::ofstream(root + "/victim") << "mine";
  fs::create_symlink("victim", root + "/.run.node.7.new");
  fs::create_symlink("victim", path());
  fs::create_symlink("absent", root + "/run.node.7.2.journal");
  Watched model(root);
  write_sample(model);
  expect_sample(read_journal(root + "/run.node.7.3.journal"));
  EXPECT_EQ(read_file(root + "/victim", GiB), "mine");
  EXPECT_FALSE(fs::exists(root + "/absent"));
}

TEST_F(JournalFile, WritesToNoLinkThatReplacesItLater) {
  std::ofstream(root + "/victim") << "mine";
  for (const auto make_link : {symlink, link}) {
    Watched model(root);
    fs::remove(path());
    ASSERT_EQ(make_link((root + "/victim").c_str(), path().c_str()), 0);
    for (int i = 0; i < 10000; ++i) model.allocate(KiB, model.at(1));
    model.journal.finish(0);
    EXPECT_EQ(model.journal.whole_file(), "");
    EXPECT_EQ(read_file(root + "/victim", GiB), "mine");
    fs::remove(path());
  }
}

TEST_F(JournalFile, UsesTheUsersOwnLinkToAFolderButNotAnotherUsers) {
  fs::create_directory(root + "/target");
  fs::create_directory_symlink("target", root + "/link");
  EXPECT_NE(Watched(root + "/link").journal.whole_file(), "");
  if (lchown((root + "/link").c_str(), geteuid() + 1, getegid()) != 0) GTEST_SKIP() << "only root can give a link away";
  for (const char* folder : {"/link", "/link/"}) {
    std::string trouble;
    EXPECT_EQ(Watched(root + folder, [&](const std::string& why) { trouble = why; }).journal.whole_file(), "");
    EXPECT_THAT(trouble, HasSubstr("another user's symbolic link"));
  }
}

}  // namespace
}  // namespace cudawatch::test
