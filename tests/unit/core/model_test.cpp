#include <malloc.h>

#include <set>

#include "core/model/suspects.h"
#include "tests/unit/core/watched.h"

namespace cudawatch::test {
namespace {

// ---- Memory ----

// The figures are those that a real driver lost to these patterns.
TEST(Backing, FollowsTheDriversBlocks) {
  struct Pattern {
    uint64_t size, backing, backing_with_every_other_freed;
  };
  for (const Pattern& pattern : {Pattern{256 * KiB, 512 * MiB, 512 * MiB}, Pattern{MiB + 1, 4096 * MiB, 2048 * MiB},
                                 Pattern{3 * MiB, 8192 * MiB, 4096 * MiB}}) {
    Watched model;
    const Usage& usage = model.context.record->now;
    std::vector<uint64_t> buffers(2048);
    for (uint64_t& buffer : buffers) buffer = model.allocate(pattern.size, model.at(1));
    EXPECT_EQ(usage.backing_bytes(), pattern.backing);
    for (size_t i = 0; i < buffers.size(); i += 2) model.free(buffers[i]);
    EXPECT_EQ(usage.live_bytes, 1024 * pattern.size);
    EXPECT_EQ(usage.backing_bytes(), pattern.backing_with_every_other_freed);
    EXPECT_EQ(is_large(pattern.size) ? usage.rounding_bytes : usage.part_empty_bytes, usage.waste_bytes());
  }
}

TEST(Backing, CountsAPoolsIdleMemoryUntilItIsTrimmed) {
  Watched model;
  const Usage& usage = model.context.record->now;
  const uint64_t pool = 5;
  EXPECT_TRUE(model.memory.add(model.context, {Kind::pooled, first_address, MiB, {}, pool, 32 * MiB}).backing_rose);
  EXPECT_EQ(usage.idle_pool_bytes, 31 * MiB);
  model.free(first_address);
  EXPECT_EQ(usage.idle_pool_bytes, 32 * MiB);
  EXPECT_FALSE(model.memory.add(model.context, {Kind::pooled, first_address, MiB, {}, pool, 32 * MiB}).backing_rose);
  model.free(first_address);
  model.memory.set_pool_reserved(pool, 0);
  EXPECT_EQ(usage.backing_bytes(), 0);
}

TEST(Memory, VirtualMemoryStaysWhileAHandleOrAMappingHoldsIt) {
  Watched model;
  const uint64_t handle = 77;
  model.memory.add(model.context, {.kind = Kind::virtual_memory, .address = handle, .bytes = GiB, .is_handle = true});
  model.memory.map(first_address, GiB, handle, model.at(1));
  model.memory.retain_handle(handle);
  model.memory.release_handle(handle);
  model.memory.release_handle(handle);
  model.memory.close(model.context, 0, model.at(2));
  EXPECT_EQ(model.memory.resident_bytes(0), GiB);
  EXPECT_TRUE(model.memory.live_at(first_address + GiB - 1));
  model.memory.unmap(first_address, GiB, model.at(3));
  EXPECT_EQ(model.memory.resident_bytes(0), 0);
  EXPECT_EQ(model.memory.freed_at(first_address).value_or(Buffer{}).release.stack, model.at(3));
}

TEST(Memory, ReleasesOnlyTheStartOfABufferOnItsOwnSide) {
  Watched model;
  const uint64_t device = model.allocate(KiB, model.at(1));
  const uint64_t host = model.allocate(KiB, model.at(1), Kind::pinned);
  EXPECT_FALSE(model.memory.release(device + 8, Releaser::device_free, {}));
  EXPECT_FALSE(model.memory.release(device, Releaser::host_free, {}));
  EXPECT_FALSE(model.memory.release(host, Releaser::device_free, {}));
  EXPECT_TRUE(model.memory.release(host, Releaser::host_free, {}));
  EXPECT_FALSE(model.memory.release(host, Releaser::host_free, {}));
}

TEST(Memory, DropsWhatWasFreedUnseenWhenItsAddressComesBack) {
  Watched model;
  model.allocate(KiB, model.at(1));
  model.allocate(KiB, model.at(1));
  model.memory.add(model.context, {.address = first_address + 512, .bytes = 4 * KiB});
  EXPECT_EQ(model.context.record->now.backing_bytes(), 4 * KiB);
}

TEST(Memory, RemembersTheLatestFreesUntilTheirAddressesAreReused) {
  Watched model;
  std::vector<uint64_t> buffers(caps::freed_ranges + 1);
  for (uint64_t& buffer : buffers) buffer = model.allocate(KiB, model.at(1));
  for (const uint64_t buffer : buffers) model.free(buffer);
  EXPECT_FALSE(model.memory.freed_at(buffers[0]));
  EXPECT_TRUE(model.memory.freed_at(buffers[1] + KiB - 1));
  EXPECT_FALSE(model.memory.may_be_freed(42));
  model.memory.add(model.context, {.address = buffers[2], .bytes = KiB});
  EXPECT_FALSE(model.memory.freed_at(buffers[2]));
  EXPECT_TRUE(model.memory.freed_at(buffers[1]) && model.memory.freed_at(buffers[3]));
}

TEST(Memory, TheCensusCoversOneDeviceAndSetsManagedMemoryApart) {
  Watched model;
  model.allocate(3 * MiB, model.at(1));
  model.allocate(GiB, model.at(2), Kind::managed);
  model.allocate(GiB, model.at(3), Kind::pinned);
  model.memory.add(model.open(0), {.address = GiB, .bytes = 2 * MiB});
  model.memory.add(model.open(1), {.address = 2 * GiB, .bytes = GiB});
  EXPECT_EQ(model.memory.resident_bytes(0), 6 * MiB);
  const MemoryBreakdown breakdown = model.memory.breakdown(0);
  EXPECT_EQ(breakdown.usage.live_bytes, GiB + 5 * MiB);
  EXPECT_EQ(breakdown.managed_bytes, GiB);
  EXPECT_EQ(breakdown.holders.size(), 2);
}

TEST(Memory, TheBlockMapShowsThePeakHoweverManyBlocksThereAre) {
  Watched model;
  std::vector<uint64_t> buffers(3000);
  for (uint64_t& buffer : buffers) buffer = model.allocate(3 * MiB, model.at(1));
  for (const uint64_t buffer : buffers) model.free(buffer);
  const Snapshot snapshot = model.snapshot();
  BlockCell sum;
  for (const BlockCell& cell : snapshot.contexts[0].block_maps.at(0).cells) {
    sum = {sum.bytes + cell.bytes, sum.live_bytes + cell.live_bytes, sum.blocks + cell.blocks};
  }
  EXPECT_EQ(sum.blocks, 3000);
  EXPECT_EQ(sum.live_bytes, 9000 * MiB);
  EXPECT_EQ(sum.bytes, 12000 * MiB);
}

TEST(Timeline, KeepsItsPeakAndItsEndThroughAnyThinning) {
  Watched model;
  Timeline timeline(false);
  for (uint64_t i = 1; i <= 100000; ++i) {
    timeline.add(model.journal, model.context.id, i * 1000, {.rounding_bytes = i == 777 ? GiB : i % 100 + 1}, {});
  }
  const std::vector<Sample> samples = model.snapshot().contexts[0].timeline;
  EXPECT_GE(samples.size(), 100);
  EXPECT_EQ(std::count_if(samples.begin(), samples.end(), [](auto& each) { return each.backing_bytes == GiB; }), 1);
  EXPECT_EQ(samples.back().time_ns, 100000 * 1000);
}

// ---- Cost ----

uint64_t heap_bytes() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST(Cost, ALiveAllocationTakesAtMost200BytesWithItsJournal) {
  // The larger size has a block to itself, which costs the most.
  for (const uint64_t size : {KiB, 3 * MiB}) {
    Watched model;
    const StackId stack = model.at(1);
    const uint64_t count = 100000;
    model.allocate(size, stack);
    const uint64_t heap_before = heap_bytes();
    for (uint64_t i = 0; i < count; ++i) model.allocate(size, stack);
    const BlockLayout as_for_a_finding = model.memory.block_layout(model.context);
    const uint64_t heap = heap_bytes() - heap_before;
    EXPECT_LE((heap + model.journal.bytes().size()) / count, 200) << size;
  }
}

TEST(Cost, TheJournalFollowsWhatIsLiveAndNotHowLongTheRunIs) {
  Watched model;
  const auto journal_after = [&](int steps) {
    for (int i = 0; i < steps; ++i) {
      model.free(model.allocate(KiB, model.at(i % 3)));
      model.run_kernels(1);
      model.findings.report(make_finding(Rule::api_error, "again"));
    }
    return model.journal.bytes().size();
  };
  const size_t early = journal_after(10);
  EXPECT_EQ(journal_after(20000), early);
}

// ---- Caps ----

// How many were dropped, by the one note that must say so.
uint64_t dropped(const Snapshot& snapshot, const std::string& what) {
  for (const Finding& finding : snapshot.findings) {
    if (finding.rule == Rule::coverage && finding.details.value("dropped", "") == what) return finding.count;
  }
  return 0;
}

TEST(Caps, OnStacksAndSitesKeepTheTotalsExact) {
  Watched model;
  for (size_t i = 0; i < caps::stacks + 10; ++i) model.allocate(KiB, model.at(i));
  EXPECT_EQ(model.at(0), StackId{1});
  const Snapshot snapshot = model.snapshot();
  EXPECT_EQ(snapshot.stacks.size(), caps::stacks);
  EXPECT_EQ(dropped(snapshot, "call stacks"), 10);
  EXPECT_EQ(dropped(snapshot, "call sites"), caps::stacks - caps::sites);
  ASSERT_EQ(snapshot.sites.size(), caps::sites + 1);
  EXPECT_EQ(snapshot.sites.back().live_count, caps::stacks + 10 - caps::sites);
  EXPECT_EQ(snapshot.contexts[0].record.now.live_bytes, (caps::stacks + 10) * KiB);
}

TEST(Caps, OnModulesAndHostFramesLeaveAReadableStack) {
  Watched model;
  Stack last(2);
  for (size_t i = 0; i <= caps::modules; ++i) last[0].module = model.stacks.add(Module{std::to_string(i)});
  for (uint32_t i = 0; i <= caps::host_frames; ++i) last[1].host = model.stacks.add(HostFrame{.line = i});
  model.stacks.add(last);
  const Snapshot snapshot = model.snapshot();
  EXPECT_EQ(dropped(snapshot, "modules"), 1);
  EXPECT_EQ(dropped(snapshot, "Python and Java frames"), 1);
  EXPECT_EQ(snapshot.stacks.at(0).size(), 2);
}

TEST(Caps, OnKernelsAndConfigurationsKeepTheTotalsExact) {
  Watched model;
  uint64_t launches = 0;
  const auto launch = [&](size_t name, uint32_t blocks) {
    const Kernel& kernel = model.kernels.add(model.context, {std::to_string(name)});
    KernelTable::count(kernel, model.kernels.configuration(kernel, {{blocks, 1, 1}}, {}), true);
    ++launches;
  };
  for (uint32_t blocks = 0; blocks < caps::configurations_per_kernel + 3; ++blocks) launch(0, blocks);
  for (size_t name = 1; name < caps::kernels + 5; ++name) {
    for (const uint32_t blocks : {1, 2}) launch(name, blocks);
  }
  launch(0, 0);
  const Snapshot snapshot = model.snapshot();
  EXPECT_EQ(dropped(snapshot, "launch configurations of one kernel"), 3);
  EXPECT_EQ(dropped(snapshot, "kernel names"), 10);
  EXPECT_GT(dropped(snapshot, "launch configurations"), 0);
  ASSERT_EQ(snapshot.configurations.size(), caps::configurations);
  EXPECT_EQ(snapshot.configurations[0].launches, 2);
  EXPECT_EQ(snapshot.kernels.back().record.launches, 10);
  EXPECT_EQ(snapshot.contexts[0].record.launches, launches);
}

TEST(Caps, OnContextsMergeEachDevicesLaterOnes) {
  Watched model;
  for (size_t i = 1; i < caps::contexts; ++i) model.open(0);
  std::set<Context*> later;
  for (int i = 0; i < 100; ++i) later.insert(&model.open(i % 2));
  EXPECT_EQ(later.size(), 2);
  EXPECT_EQ(model.contexts.first_on(1)->record->merged, 49);
  EXPECT_EQ(dropped(model.snapshot(), "separately listed contexts"), 98);
}

TEST(Caps, OnOneRulesFindingsLeaveRoomForTheOthers) {
  Watched model;
  Finding finding = make_finding(Rule::api_error, "failed");
  for (size_t i = 0; i < caps::findings_per_rule + 7; ++i) {
    finding.stack = model.at(i);
    model.findings.fold_later_error(model.findings.report(finding));
  }
  model.findings.report(make_finding(Rule::kernel_fault, "faulted"));
  const Snapshot snapshot = model.snapshot();
  EXPECT_EQ(dropped(snapshot, "api-error findings"), 7);
  EXPECT_EQ(snapshot.findings.size(), caps::findings_per_rule + 7 + 2);
  EXPECT_EQ(snapshot.findings.back().message, "faulted");
}

TEST(Caps, OnFindingsLoseDetailAndThenPlaceButNoError) {
  Watched model;
  Finding finding = make_finding(Rule::out_of_memory, "failed");
  finding.details["request_bytes"] = 1;
  const auto report = [&](uint64_t line, Severity severity) {
    finding.stack = model.at(line);
    finding.severity = severity;
    model.findings.report(finding);
  };
  uint64_t line = 0;
  while (line < caps::findings_per_rule) report(++line, Severity::note);
  report(++line, Severity::error);
  const StackId first_past_the_cap = finding.stack;
  while (line < caps::findings_per_rule + caps::brief_findings + 5) report(++line, Severity::note);
  for (int i = 0; i < 3; ++i) report(++line, Severity::error);

  std::vector<Finding> errors = model.snapshot().findings;
  std::erase_if(errors, [](const Finding& each) { return each.severity != Severity::error; });
  ASSERT_EQ(errors.size(), 2);
  EXPECT_EQ(errors[0].stack, first_past_the_cap);
  EXPECT_TRUE(errors[0].details.empty() && !errors[0].is_merged);
  EXPECT_EQ(errors[1].count, 3);
  EXPECT_TRUE(errors[1].is_merged);
}

TEST(Caps, OnStacksMakeALaterFindingStandForMany) {
  Watched model;
  for (size_t i = 0; i < caps::stacks; ++i) model.at(i);
  Finding finding = make_finding(Rule::invalid_free, "freed twice");
  for (const StackId stack : {model.at(1), model.at(caps::stacks), model.at(1, "libcufft.so")}) {
    finding.stack = stack;
    model.findings.report(finding);
    EXPECT_EQ(model.snapshot().findings.back().is_merged, stack != model.at(1));
  }
}

TEST(Caps, OnSitesKeepAFrameworksPoolApartFromALeak) {
  Watched model;
  for (size_t i = 0; i < caps::sites; ++i) model.free(model.allocate(KiB, model.at(i)));
  model.allocate(GiB, model.at(caps::sites));
  model.allocate(2 * GiB, model.at(1, "libc10_cuda.so"));
  const std::vector<Finding> found = model.judge_at_exit();
  ASSERT_THAT(labels_of(found), ElementsAre("note coverage", "warning leak", "note leak"));
  EXPECT_EQ(found[1].bytes, GiB);
  EXPECT_TRUE(found[1].is_merged);
}

// ---- Findings ----

TEST(FindingLog, CountsRepeatsAtOnePlaceAndAnnouncesThemOnce) {
  Watched model;
  Finding finding = make_finding(Rule::use_after_free, "stale");
  finding.severity = Severity::warning;
  finding.stack = model.at(1, "libcufft.so", 1);
  model.findings.report(finding);
  finding.severity = Severity::error;
  finding.stack = model.at(1, "libcufft.so", 2);
  EXPECT_EQ(model.findings.count_of(model.findings.report(finding)), 2);
  finding.stack = model.at(2);
  model.findings.report(finding);
  finding.topic = "another";
  model.findings.report(finding);
  EXPECT_EQ(model.announced.size(), 3);
  EXPECT_THAT(labels_of(model.judge()), testing::AllOf(SizeIs(3), testing::Each("error use-after-free")));
}

TEST(FindingLog, AWithdrawnFindingLeavesNoTrace) {
  Watched model;
  model.findings.withdraw_one(model.findings.report_unannounced(make_finding(Rule::no_context, "a first try")));
  EXPECT_TRUE(model.announced.empty() && model.judge().empty());
}

TEST(FindingLog, StopsRewordingAFindingButNotJudgingIt) {
  Watched model;
  Finding finding = make_finding(Rule::out_of_memory, "first");
  const FindingLog::Handle handle = model.findings.report(finding);
  EXPECT_EQ(model.findings.count_if_final(finding), nullptr);
  for (size_t i = 1; i <= caps::revisions_per_finding + 5; ++i) {
    finding.message = std::to_string(i);
    finding.severity = Severity::note;
    model.findings.revise(handle, finding);
  }
  finding.severity = Severity::error;
  EXPECT_EQ(model.findings.count_if_final(finding), handle);
  const Finding read = model.judge().at(0);
  EXPECT_EQ(read.message, std::to_string(caps::revisions_per_finding));
  EXPECT_EQ(read.severity, Severity::error);
  EXPECT_EQ(read.count, 2);
}

// ---- Streams and suspects ----

struct Stream : StreamLog {
  explicit Stream(StreamKind of_kind = StreamKind::non_blocking) {
    kind = of_kind;
    count_marks_at(&gpu_mark);
  }
  uint32_t gpu_mark = 0;
};

class Suspicion : public testing::Test {
 protected:
  // Each launch is told apart by its line.
  uint64_t submit(StreamLog& stream, uint64_t line, bool marked = true) {
    return stream.push(
        {.launch = model.launch_of(scale_symbol, {0, line}, model.at(line)), .order = ++order, .marked = marked});
  }

  std::vector<uint64_t> suspect_lines(std::vector<const StreamLog*> streams) {
    suspects = find_suspects(streams);
    std::vector<uint64_t> lines;
    for (const Suspect& suspect : suspects.launches) {
      std::memcpy(&lines.emplace_back(), suspect.launch.arguments.data() + 8, 8);
    }
    return lines;
  }

  Watched model;
  Stream a, b;
  Suspects suspects;
  uint64_t order = 0;
};

TEST_F(Suspicion, FallsOnTheFirstUnfinishedLaunchHoweverLongTheQueue) {
  for (uint64_t line = 1; line <= 10000; ++line) {
    submit(a, line);
    if (line <= 7000) a.gpu_mark = line;
  }
  EXPECT_THAT(suspect_lines({&a, &b}), ElementsAre(7001));
  EXPECT_TRUE(suspects.is_certain());
  EXPECT_FALSE(a.is_idle());
  a.gpu_mark = 10000;
  EXPECT_TRUE(a.is_idle());
  EXPECT_THAT(suspect_lines({&a, &b}), IsEmpty());
}

TEST_F(Suspicion, IsNeverCertainOnceTheGuiltyLaunchMayHaveBeenForgotten) {
  for (uint64_t line = 1; line <= 5000; ++line) submit(a, line);
  EXPECT_THAT(suspect_lines({&a}), ElementsAre(905));
  EXPECT_EQ(suspects.forgotten, 904);
  EXPECT_FALSE(suspects.is_certain());
}

TEST_F(Suspicion, SkipsRefusedLaunches) {
  const uint64_t overtaken = submit(a, 1);
  submit(a, 2);
  a.refuse(overtaken);
  for (int i = 0; i < 5000; ++i) a.refuse(submit(a, 3));
  EXPECT_THAT(suspect_lines({&a}), ElementsAre(2));
  EXPECT_TRUE(suspects.is_certain());
}

TEST_F(Suspicion, WithoutMarksListsEachPlaceSinceTheLastSynchronisation) {
  StreamLog plain;
  plain.finish_up_to(submit(plain, 1, false));
  for (const uint64_t line : {2, 3, 2, 3}) submit(plain, line, false);
  EXPECT_THAT(suspect_lines({&plain}), ElementsAre(2, 3));
  EXPECT_TRUE(suspects.unmarked && !suspects.is_certain());
}

TEST_F(Suspicion, ALaunchWhoseMarkFailedSharesItWithTheNext) {
  a.unmark(submit(a, 1));
  submit(a, 2);
  submit(a, 3);
  EXPECT_THAT(suspect_lines({&a}), ElementsAre(1, 2));
}

TEST_F(Suspicion, AMarkMadeLaterCoversAllThatCameBefore) {
  submit(a, 1, false);
  a.mark_late(submit(a, 2, false));
  submit(a, 3, false);
  EXPECT_THAT(suspect_lines({&a}), ElementsAre(1, 2));
  a.gpu_mark = 2;
  EXPECT_THAT(suspect_lines({&a}), ElementsAre(3));
}

TEST_F(Suspicion, ConcurrentStreamsGiveOneSuspectEachOldestFirst) {
  submit(b, 1);
  submit(a, 2);
  submit(b, 3);
  EXPECT_THAT(suspect_lines({&a, &b}), ElementsAre(1, 2));
  EXPECT_EQ(suspects.streams, 2);
  EXPECT_FALSE(suspects.is_certain());
}

TEST_F(Suspicion, ClearsAStreamThatWaitsForAnUnfinishedLaunch) {
  submit(a, 1);
  b.wait_for(a.end());
  submit(a, 2);
  b.refuse(submit(b, 3));
  submit(b, 4);
  EXPECT_THAT(suspect_lines({&a, &b}), ElementsAre(1));
  a.gpu_mark = 1;
  EXPECT_THAT(suspect_lines({&a, &b}), ElementsAre(2, 4));
}

TEST_F(Suspicion, RemembersEveryWaitAndWhatThatWaitedFor) {
  Stream between, other;
  submit(a, 1);
  other.gpu_mark = submit(other, 2);
  between.wait_for(a.end());
  b.wait_for(between.end());
  b.wait_for(other.end());
  submit(b, 3);
  EXPECT_THAT(suspect_lines({&a, &b, &between, &other}), ElementsAre(1));
}

TEST_F(Suspicion, ANewStreamInAnOldLogWaitsForNothing) {
  submit(a, 1);
  b.wait_for(a.end());
  b.start_afresh();
  submit(b, 2);
  EXPECT_THAT(suspect_lines({&a, &b}), ElementsAre(1, 2));
}

TEST(VectorClock, KeepsTheLatestPointOfEachStreamAndIsSharedUntilItChanges) {
  const VectorClock::Ref first = VectorClock::join(VectorClock::join({}, {}, {1, 5}), {}, {2, 3});
  const VectorClock::Ref joined = VectorClock::join(first, VectorClock::join({}, {}, {1, 4}), {2, 7});
  EXPECT_EQ(VectorClock::reach(joined, 1).sequence, 5);
  EXPECT_EQ(VectorClock::reach(joined, 2).sequence, 7);
  EXPECT_EQ(VectorClock::reach(joined, 3).sequence, 0);
  EXPECT_EQ(VectorClock::reach(first, 2).sequence, 3);
  EXPECT_EQ(VectorClock::join(joined, first, {1, 5}), joined);
}

TEST_F(Suspicion, KnowsThatTheLegacyStreamTakesTurnsWithBlockingOnes) {
  Stream legacy(StreamKind::legacy);
  Stream blocking(StreamKind::blocking);
  submit(blocking, 1);
  submit(legacy, 2);
  submit(blocking, 3);
  EXPECT_THAT(suspect_lines({&legacy, &blocking}), ElementsAre(1));
  blocking.gpu_mark = 1;
  submit(a, 4);
  EXPECT_THAT(suspect_lines({&legacy, &blocking, &a}), ElementsAre(2, 4));
}

TEST_F(Suspicion, ClearsNoStreamOnTheWordOfAnUnmarkedOne) {
  submit(a, 1, false);
  b.wait_for(a.end());
  submit(b, 2);
  EXPECT_THAT(suspect_lines({&a, &b}), ElementsAre(1, 2));
}

// A copy or a host function may hold the mark up long after the launch has finished.
TEST_F(Suspicion, ClearsNoStreamOnTheWordOfALateMark) {
  a.mark_late(submit(a, 1, false));
  b.wait_for(a.end());
  submit(b, 2);
  EXPECT_THAT(suspect_lines({&a, &b}), ElementsAre(1, 2));
}

TEST_F(Suspicion, ListsAGraphsEnabledKernels) {
  const auto graph = std::make_shared<Graph>();
  for (const uint64_t line : {1, 2, 1, 3}) {
    graph->nodes.push_back({line, model.launch_of(scale_symbol, {0, line}, model.at(line)), line != 2});
  }
  a.push({.launch = {.stack = model.at(9)}, .graph = graph, .marked = true});
  ASSERT_THAT(suspect_lines({&a}), ElementsAre(1, 3));
  EXPECT_TRUE(suspects.launches[0].in_graph);
  EXPECT_EQ(suspects.launches[0].graph_stack, model.at(9));
}

}  // namespace
}  // namespace cudawatch::test
