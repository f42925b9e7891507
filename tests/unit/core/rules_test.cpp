// The rules about launches, faults, pointers and calls.
#include <set>

#include "core/journal/finding_codec.h"
#include "core/rules/api_error.h"
#include "core/rules/kernel_fault.h"
#include "core/rules/launch.h"
#include "core/rules/misuse.h"
#include "core/rules/non_finite.h"
#include "core/rules/out_of_memory.h"
#include "core/rules/pointers.h"
#include "core/rules/use_after_free.h"
#include "tests/unit/core/watched.h"

namespace cudawatch::test {
namespace {

using namespace rules;
using testing::AllOf;

// What an empty answer fails as.
Finding must(const std::optional<Finding>& finding) {
  return finding.value_or(make_finding(Rule::coverage, "there was no finding"));
}

// ---- Launches ----

LaunchFacts facts(Dim3 grid, Dim3 block, uint32_t shared_bytes = 0) {
  return {.symbol = "_Z10vector_addIfEvPKT_S2_PS0_m",
          .shape = {.grid = grid, .block = block, .shared_bytes = shared_bytes},
          .device = hopper,
          .kernel = {32, 1024, 16, 49136}};
}

void expect_refusal(const LaunchFacts& launch, int code, Rule rule, const char* why, const char* hint) {
  const Finding finding = must(refused_launch(launch, code));
  EXPECT_EQ(name_of(finding.rule), name_of(rule)) << why;
  EXPECT_THAT(finding.message, HasSubstr(why));
  EXPECT_THAT(finding.hint, HasSubstr(hint));
}

TEST(LaunchRules, GiveTheAxisTheValueTheLimitAndTheFix) {
  const Finding finding = must(refused_launch(facts({1, 68360, 1}, {1024, 1, 1}), invalid_value));
  EXPECT_EQ(finding.message, "vector_add<float> never ran: grid.y is 68360, and this device allows 65535");
  EXPECT_EQ(finding.stack_label, "launched as <<<(1,68360,1), (1024,1,1)>>>");
  EXPECT_EQ(finding.hint, "put the long dimension in grid.x, which goes up to 2147483647");
  EXPECT_EQ(finding.kernel, "vector_add<float>");
  EXPECT_EQ(finding.severity, Severity::error);
  EXPECT_THAT(to_text(finding.details),
              AllOf(HasSubstr(R"("axis":"grid.y")"), HasSubstr(R"("value":68360)"), HasSubstr(R"("limit":65535)")));
}

TEST(LaunchRules, AreJudgedFromTheLimitsAndNotFromTheCode) {
  for (const int code : {1, 9}) {
    expect_refusal(facts({0, 1, 1}, {32, 1, 1}), code, Rule::launch_grid, "grid.x is 0", "skip the launch");
    expect_refusal(facts({UINT32_MAX, 1, 1}, {1, 1, 1}), code, Rule::launch_grid, "grid.x", "signed number it is -1");
    expect_refusal(facts({1, 1, 1}, {32, 0, 1}), code, Rule::launch_block, "block.y is 0", "at least 1 thread");
    expect_refusal(facts({256, 1, 1}, {4096, 1, 1}), code, Rule::launch_block, "block.x is 4096", "are swapped");
    expect_refusal(facts({1, 1, 1}, {1, 1, 65}), code, Rule::launch_block, "allows 64", "goes up to 1024");
    expect_refusal(facts({1, 1, 1}, {64, 32, 1}), code, Rule::launch_block, "2048 threads", "at most 1024");
    expect_refusal(facts({1, 1, 1}, {32, 1, 1}, 49152), code, Rule::launch_shared_memory,
                   "49168 bytes of shared memory (49152 dynamic, 16 static)", "MaxDynamicSharedMemorySize, 49152");
    expect_refusal(facts({1, 1, 1}, {32, 1, 1}, 232433), code, Rule::launch_shared_memory, "device allows 232448",
                   "smaller tiles");
  }
}

TEST(LaunchRules, BlameNoLimitThatIsOnlyReached) {
  EXPECT_FALSE(refused_launch(facts({2147483647, 65535, 65535}, {16, 1, 64}, 49136), invalid_value));
}

TEST(LaunchRules, TellRegistersFromLaunchBounds) {
  LaunchFacts launch = facts({1, 1, 1}, {512, 1, 1});
  launch.kernel = {.registers = 168, .max_threads = 384};
  expect_refusal(launch, out_of_resources, Rule::launch_resources, "512 threads of 168 registers", "at most 384");
  launch.kernel = {.registers = 32, .max_threads = 256};
  expect_refusal(launch, invalid_value, Rule::launch_resources, "__launch_bounds__ allow 256", "at most 256");
}

TEST(LaunchRules, CoverCooperativeGridsClustersAndMissingCode) {
  LaunchFacts launch = facts({1000, 1, 1}, {32, 1, 1});
  expect_refusal(launch, no_image, Rule::launch_no_image, "compute capability 9.0", "-arch=sm_90");
  expect_refusal(launch, out_of_resources, Rule::launch_resources, "too few resources", "smaller blocks");
  launch.shape.cluster = {16, 1, 1};
  expect_refusal(launch, invalid_cluster, Rule::launch_resources, "not a multiple of cluster.x", "round the grid up");
  launch.max_cluster_blocks = 8;
  expect_refusal(launch, invalid_cluster, Rule::launch_resources, "cluster has 16 blocks", "smaller cluster");
  launch.resident_blocks = 264;
  expect_refusal(launch, cooperative_too_large, Rule::launch_resources, "1000 blocks resident at once, and 264 fit",
                 "cudaOccupancyMaxActiveBlocksPerMultiprocessor");
}

TEST(LaunchRules, MaxGridSpeaksOfTheOtherCard) {
  const Dim3 old_card{65535, 65535, 65535};
  EXPECT_FALSE(over_max_grid(facts({65535, 1, 1}, {1, 1, 1}), old_card));
  EXPECT_THAT(must(over_max_grid(facts({68360, 1, 1}, {1, 1, 1}), old_card)).message,
              HasSubstr("ran here, but would not on the other card: grid.x is 68360, and --max-grid allows 65535"));
}

TEST(LaunchRules, SayWhetherTheErrorWasReadOnlyIfThatIsKnown) {
  const auto read = [](ErrorHandling fate) { return to_text(with_error_handling({}, fate).details.at("error_read")); };
  EXPECT_EQ(read(ErrorHandling::unknown), "null");
  EXPECT_EQ(read(ErrorHandling::returned), "null");
  EXPECT_EQ(read(ErrorHandling::unread), "false");
  EXPECT_EQ(read(ErrorHandling::read), "true");
  EXPECT_THAT(with_error_handling({}, ErrorHandling::unread_and_copied).notes,
              ElementsAre(AllOf(HasSubstr("never read"), HasSubstr("went on to copy"))));
}

// ---- Faults ----

constexpr uint64_t host_address = 0x550000000000;

class Faults : public testing::Test, protected Watched {
 protected:
  Launch& suspect(uint64_t pointer, const char* symbol = scale_symbol) {
    std::vector<Suspect>& launches = fault.suspects.launches;
    launches.push_back({launch_of(symbol, {pointer, static_cast<uint32_t>(-5)}, at(10 + launches.size()))});
    launches.back().frees = memory.frees();
    return launches.back().launch;
  }

  Finding finding() const {
    return kernel_fault(fault, memory, stacks, [](uint64_t address) { return address == host_address; });
  }

  std::vector<std::string> notes_on(uint64_t pointer, Dim3 grid = {1, 1, 1}, Dim3 block = {1, 1, 1}) {
    fault.suspects = {};
    suspect(pointer).shape = {grid, block};
    return finding().notes;
  }

  Fault fault{.call = {"cudaMemcpy", illegal_address, "CUDA_ERROR_ILLEGAL_ADDRESS", at(99)},
              .rerun = {.program = {"./app", "1"}}};
};

TEST_F(Faults, NameTheKernelTheInnocentCallAndTheDeadContext) {
  suspect(allocate(4 * KiB, at(1)) + 16);
  const Finding found = finding();
  EXPECT_EQ(found.message, "scale faulted with an illegal memory access; cudaMemcpy only reported it");
  EXPECT_TRUE(found.certain);
  EXPECT_EQ(found.stack, at(10));
  EXPECT_EQ(related(found, "reported by the innocent cudaMemcpy"), at(99));
  EXPECT_EQ(related(found, "argument 1 was allocated"), at(1));
  EXPECT_THAT(found.notes,
              ElementsAre("1 thread in all",
                          "argument 1: float* = 0x7f0000000010, 16 bytes into a buffer of 4 KiB (4096 bytes)",
                          "argument 2: int = -5", HasSubstr("fails, until the process restarts")));
}

TEST_F(Faults, SayWhichArgumentsWereNullFreedMisalignedOrOnTheHost) {
  const uint64_t buffer = allocate(KiB, at(1));
  EXPECT_THAT(notes_on(0), Contains("argument 1 is null"));
  EXPECT_THAT(notes_on(host_address), Contains(HasSubstr("argument 1 is plain host memory")));
  EXPECT_THAT(notes_on(GiB), Contains(HasSubstr("in no allocation that was seen")));
  notes_on(buffer);
  free(buffer, at(2));
  EXPECT_THAT(finding().notes, Not(Contains(HasSubstr("freed")))) << "it was live at the launch";
  EXPECT_THAT(notes_on(buffer), Contains("argument 1 points into a buffer that had been freed"));
  EXPECT_EQ(related(finding(), "argument 1 was freed"), at(2));
  fault.call.code = misaligned_address;
  EXPECT_THAT(notes_on(allocate(KiB, at(3)) + 2), Contains("argument 1 is misaligned: float* needs a multiple of 4"));
}

TEST_F(Faults, MentionA32BitIndexOnlyForABufferThatNeedsMore) {
  const auto overflow = Contains(HasSubstr("enough to overflow a 32-bit index"));
  EXPECT_THAT(notes_on(allocate(8 * GiB + 4, at(1))), overflow);
  EXPECT_THAT(notes_on(allocate(8 * GiB, at(1))), Not(overflow));
  EXPECT_THAT(notes_on(allocate(20 * GiB, at(1, "libc10_cuda.so"))), Not(overflow)) << "a pool's block is no array";
}

TEST_F(Faults, PointOutALastBlockThatRunsPastItsBuffer) {
  fault.rerun.options.guard = Guard::after;
  const uint64_t image = allocate(408 * 306 * sizeof(float), at(1));
  const uint64_t small_table = allocate(KiB, at(2));
  const auto overrun = Contains(HasSubstr("past its end"));
  EXPECT_THAT(notes_on(image, {3902, 1, 1}, {32, 1, 1}),
              Contains(AllOf(HasSubstr("124864 threads"), HasSubstr("124848 elements"), HasSubstr("runs 16 past"))));
  EXPECT_THAT(notes_on(image, {26, 20, 1}, {16, 16, 1}), overrun);
  EXPECT_THAT(notes_on(image, {1, 3902, 1}, {32, 1, 1}), overrun);
  EXPECT_THAT(notes_on(small_table, {1, 1, 1}, {512, 1, 1}), overrun);
  EXPECT_THAT(notes_on(image, {306, 1, 1}, {408, 1, 1}), Not(overrun));
  EXPECT_THAT(notes_on(small_table, {3902, 1, 1}, {32, 1, 1}), Not(overrun));
  EXPECT_THAT(notes_on(small_table, {1, 3902, 1}, {32, 1, 1}), Not(overrun));
}

TEST_F(Faults, BlameTheLastBlockUnguardedOnlyIfItLeavesThePage) {
  const auto overrun = Contains(HasSubstr("past its end"));
  EXPECT_THAT(notes_on(allocate(4000, at(1)), {4, 1, 1}, {256, 1, 1}), Not(overrun));
  EXPECT_THAT(notes_on(allocate(2 * MiB, at(2)), {525, 1, 1}, {1000, 1, 1}), overrun);
}

TEST_F(Faults, AdviseNoBoundsCheckToAKernelThatIsToldTheLength) {
  suspect(0) = launch_of(scale_symbol, {allocate(2 * MiB, at(1)), 2 * MiB / sizeof(float)}, at(10));
  fault.suspects.launches[0].launch.shape = {{525, 1, 1}, {1000, 1, 1}};
  EXPECT_THAT(finding().hint, AllOf(HasSubstr("checked against argument 2"), Not(HasSubstr("return;"))));
}

TEST_F(Faults, TakeNoClueFromALibrarysNullOrHostArguments) {
  suspect(0) = launch_of("_Z4gemmPfS_", {0, host_address}, at(10, "libcublas.so.13"), {8, 8});
  EXPECT_THAT(finding().details["clues"], IsEmpty());
  EXPECT_THAT(finding().notes, Not(Contains(HasSubstr("host memory"))));
}

TEST_F(Faults, FromOutsideTheProcessNameWhatRanAndAccuseNothing) {
  suspect(0);
  for (const auto& [code, hint] :
       {std::pair(214, "ECC"), {220, "nvlink"}, {226, "Xid"}, {810, "MPS"}, {911, "semaphore"}}) {
    fault.call.code = code;
    const Finding found = finding();
    EXPECT_TRUE(!found.certain && found.severity == Severity::error) << code;
    EXPECT_THAT(found.hint, HasSubstr(hint));
    EXPECT_THAT(found.notes, AllOf(Contains("scale was running at the time"), Not(Contains("argument 1 is null"))));
  }
}

TEST_F(Faults, TieANullArgumentToTheAllocationThatFailed) {
  fault.failed_allocation = {32 * GiB, at(1)};
  suspect(0);
  EXPECT_EQ(related(finding(), "the allocation of 32 GiB failed"), at(1));
  EXPECT_THAT(finding().notes, Contains("an earlier allocation of 32 GiB failed, which may have left it null"));
  EXPECT_THAT(finding().hint, HasSubstr("the allocation that failed"));
  EXPECT_THAT(notes_on(allocate(KiB, at(2))), Not(Contains(HasSubstr("allocation of 32 GiB"))));
}

TEST_F(Faults, PreferAFreedBufferToANullArgumentAfterAFailedAllocation) {
  fault.failed_allocation = {32 * GiB, at(1)};
  const uint64_t stale = allocate(KiB, at(2));
  free(stale, at(3));
  suspect(0) = launch_of("_Z3sumPfS_", {0, stale}, at(10), {8, 8});
  EXPECT_THAT(finding().notes, Contains(HasSubstr("may have left it null")));
  EXPECT_EQ(finding().hint, "free the buffer after its last use");
}

TEST_F(Faults, GiveOnlyTheCluesThatCouldExplainTheError) {
  fault.rerun.options.guard = Guard::after;
  const uint64_t table = allocate(KiB, at(1));
  const auto hint_for = [&](int code, uint64_t pointer) {
    fault.call.code = code;
    notes_on(pointer, {1, 1, 1}, {512, 1, 1});
    return finding().hint;
  };
  for (const int code : {0, 700, 717, 719}) {
    EXPECT_THAT(hint_for(code, 0), HasSubstr("null argument")) << code;
    EXPECT_THAT(hint_for(code, table), HasSubstr("return early")) << code;
  }
  for (const uint64_t pointer : {uint64_t{0}, table, host_address}) {
    EXPECT_THAT(hint_for(launch_timeout, pointer), HasSubstr("shorter launches"));
    EXPECT_THAT(hint_for(stack_error, pointer), HasSubstr("cudaLimitStackSize"));
    EXPECT_THAT(hint_for(misaligned_address, pointer), HasSubstr("casts to wider types"));
    EXPECT_THAT(finding().details["clues"], IsEmpty());
  }
}

TEST_F(Faults, BlameNoPointerForAnAssert) {
  fault.call.code = device_assert;
  EXPECT_THAT(notes_on(0), Not(Contains("argument 1 is null")));
  EXPECT_THAT(finding().message, HasSubstr("a failed device-side assert"));
}

TEST_F(Faults, RankSuspectsByEvidenceAndGiveTheCommandThatSettlesIt) {
  suspect(allocate(KiB, at(1)));
  suspect(0, shift_symbol);
  fault.suspects.streams = 2;
  const Finding found = finding();
  EXPECT_FALSE(found.certain);
  EXPECT_EQ(found.kernel, "");
  EXPECT_THAT(found.message, AllOf(HasSubstr("one of 2 busy streams"), HasSubstr("(suspects: shift, scale)")));
  EXPECT_EQ(found.stack, at(11));
  EXPECT_THAT(found.hint, HasSubstr("cudawatch run --blame sync -- ./app 1"));
}

// Empty if the option takes none of these.
std::string sample_value(const OptionSpec& spec) {
  for (const char* value : {"on", "after", "sync", "info", "error", "1,2,3", "k=f32", "4g", "64", "kill"}) {
    try {
      Options options;
      spec.parse(options, value);
      return value;
    } catch (const OptionError&) {
      continue;
    }
  }
  return {};
}

TEST(Rerun, RepeatsEveryOptionThatChangesTheRun) {
  const std::set<std::string_view> left_out{"output", "log-level", "scope", "error-exitcode", "rerun", "blame"};
  for (const OptionSpec& spec : option_specs()) {
    const std::string value = sample_value(spec);
    ASSERT_NE(value, "") << "add a sample value for " << spec.name;
    Rerun rerun{default_options(), {"./app"}};
    set_option(rerun.options, spec, spec.name, value);
    std::string flag = spec.value_name.empty() ? text(" --{}", spec.name) : text(" --{} {}", spec.name, value);
    if (spec.use == OptionUse::judge || left_out.contains(spec.name)) flag.clear();
    EXPECT_EQ(rerun.command(Check::dump), text("cudawatch run --blame dump{} -- ./app", flag));
  }
}

TEST(Rerun, QuotesWhatWasGivenAndLeavesOutSwitchesThatAreOff) {
  const char* environment[] = {"CUDAWATCH_NAN_KERNELS=solve*,!init",
                               "CUDAWATCH_POISON=no",
                               "CUDAWATCH_GUARD=before",
                               "CUDAWATCH_CUPTI=off",
                               "CUDAWATCH_MEMORY_LIMIT=11 GB",
                               "CUDAWATCH_MAX_GRID=bad",
                               nullptr};
  std::vector<std::string> problems;
  const Rerun rerun{options_from(environment, problems), {"./my app"}};
  EXPECT_EQ(rerun.command(Check::sync),
            "cudawatch run --blame sync --memory-limit '11 GB' --cupti off --guard before --nan-kernels 'solve*,!init' "
            "-- './my app'");
  EXPECT_THAT(rerun.command(Check::guard), HasSubstr("--cupti off --guard after --guard-align 1 --nan-kernels"));
}

TEST_F(Faults, InAnUnmarkedGraphOrInUnseenWorkNeedADump) {
  EXPECT_THAT(finding().message, HasSubstr("work that cudawatch did not see"));
  EXPECT_THAT(finding().hint, HasSubstr("--blame dump"));
  for (int i = 0; i < 11; ++i) {
    suspect(GiB);
    fault.suspects.launches.back().in_graph = true;
    fault.suspects.launches.back().graph_stack = at(2);
  }
  EXPECT_THAT(finding().hint, HasSubstr("--blame sync"));
  fault.suspects.is_past_waiting = true;
  const Finding found = finding();
  EXPECT_THAT(found.message, HasSubstr("a kernel in a graph faulted"));
  EXPECT_THAT(found.hint, HasSubstr("--blame dump"));
  EXPECT_THAT(found.notes, Contains("3 more launches may be to blame"));
  EXPECT_EQ(found.stack, at(2));
}

TEST_F(Faults, AwaitingADumpCarryEachOutcomeThroughTheJournal) {
  fault.seen_by = Fault::SeenBy::core_dump;
  suspect(GiB);
  suspect(GiB, shift_symbol);
  findings.report(finding());
  const Finding outcome = snapshot().findings.at(0).candidates.at(1).finding;
  EXPECT_EQ(outcome.hint, "") << "the dump gives a better one than the advice to take a dump";
  EXPECT_EQ(outcome.kernel, "shift");
  EXPECT_TRUE(outcome.certain);
}

TEST_F(Faults, AdmitThatGuardsMayHaveCausedAMisalignment) {
  const auto admission = Contains(HasSubstr("may be cudawatch's own"));
  fault.rerun.options.guard = Guard::after;
  fault.rerun.options.guard_align = 16;
  EXPECT_THAT(notes_on(GiB), Not(admission));
  fault.call.code = misaligned_address;
  EXPECT_THAT(notes_on(GiB), admission);
  fault.rerun.options.guard_align = 256;
  EXPECT_THAT(notes_on(GiB), Not(admission));
}

TEST_F(Faults, ABrokenCanaryNamesItsKernelOnlyIfOneIsKnown) {
  const Buffer buffer{allocate(1001, at(1)), 1001, Kind::plain, at(1)};
  const std::vector<Launch> launches{Launch(suspect(buffer.address)), Launch(suspect(buffer.address, shift_symbol))};
  const auto seen_by = [&](size_t count) {
    return broken_canary({launches.data(), count}, buffer, fault.rerun, memory, stacks);
  };
  EXPECT_EQ(seen_by(1).message, "scale wrote just past the end of a buffer of 1001 bytes");
  EXPECT_EQ(seen_by(2).message, "scale or shift wrote just past the end of a buffer of 1001 bytes");
  EXPECT_EQ(seen_by(2).kernel, "");
  const Finding unknown = seen_by(0);
  EXPECT_EQ(unknown.details["settle_with"], "cudawatch run --blame dump --guard after --guard-align 1 -- ./app 1");
  EXPECT_FALSE(unknown.certain);
  EXPECT_EQ(unknown.stack, at(1));
}

TEST_F(Faults, NonFiniteNamesTheLaunchTheElementAndTheLikelyCause) {
  const Launch launch = suspect(0);
  NonFinite found{1499, {.number = 1, .buffer = {.stack = at(1)}}, "f32", 7, 0, 84};
  EXPECT_EQ(non_finite(launch, found).message,
            "scale wrote an infinity in its launch number 1499, to element 7 of argument 1");
  EXPECT_EQ(related(non_finite(launch, found), "the buffer was allocated"), at(1));
  found.new_nans = 1;
  found.earlier_infinity = 1;
  EXPECT_THAT(non_finite(launch, found).hint, HasSubstr("inf - inf"));
  found.earlier_poison = Argument{.number = 2};
  EXPECT_THAT(non_finite(launch, found).message, HasSubstr("probably from uninitialised memory in argument 2"));
}

// ---- Pointers ----

class Pointers : public testing::Test, protected Watched {
 protected:
  Pointers() { free(stale.address, at(2)); }

  std::optional<Finding> bad_free(uint64_t pointer, Releaser releaser = Releaser::device_free,
                                  int code = invalid_value) {
    return invalid_free({{"free", code, "", at(3)}, pointer, releaser, pointer == host_address}, memory);
  }

  std::optional<Finding> launch_with(const Launch& launch, size_t index, bool other_stream = false,
                                     std::optional<StackId> graph = {}) {
    const bool whole = launch.kernel->parameters[index].bytes == 8;
    return launch_after_free(launch, {index, whole, stale.address, stale, other_stream}, graph, memory, stacks);
  }

  uint64_t neighbour = allocate(KiB, at(5));
  Buffer stale{allocate(KiB, at(1)), KiB, Kind::plain, at(1), {at(2), 0, 1}};
};

TEST_F(Pointers, ADoubleFreeShowsTheUseTheFreeAndTheAllocation) {
  const Finding found = must(bad_free(stale.address));
  EXPECT_EQ(found.message, "free was given a buffer of 1 KiB that was already freed");
  EXPECT_EQ(found.stack, at(3));
  EXPECT_EQ(related(found, "the buffer was freed"), at(2));
  EXPECT_EQ(related(found, "the buffer was allocated"), at(1));
}

TEST_F(Pointers, OtherBadFreesAreToldApart) {
  memory.map(GiB, MiB, 0, at(1));
  EXPECT_THAT(must(bad_free(neighbour + 64)).message, HasSubstr("a pointer 64 bytes inside a buffer of 1 KiB"));
  EXPECT_EQ(must(bad_free(neighbour, Releaser::host_free)).hint, "free it with cudaFree");
  EXPECT_THAT(must(bad_free(allocate(KiB, at(1), Kind::pinned))).hint, HasSubstr("cudaFreeHost"));
  EXPECT_THAT(must(bad_free(GiB)).hint, HasSubstr("cuMemUnmap"));
  EXPECT_THAT(must(bad_free(host_address)).message, HasSubstr("plain host memory"));
  EXPECT_EQ(must(bad_free(12345)).topic, "unknown pointer");
  EXPECT_FALSE(bad_free(neighbour));
  EXPECT_FALSE(bad_free(12345, Releaser::device_free, deinitialized));
}

TEST_F(Pointers, CopiesSayHowFarTheyReach) {
  const Buffer buffer{GiB, 4 * MiB};
  const Finding counted = copy_out_of_bounds({"cuMemsetD32", "destination", GiB, 16 * MiB, 4}, buffer);
  EXPECT_EQ(counted.message,
            "cuMemsetD32 reaches 12 MiB past the end of its destination: it covers 16 MiB of a buffer of 4 MiB");
  EXPECT_EQ(counted.hint, "this call counts elements of 4 bytes, not bytes");
  EXPECT_THAT(copy_out_of_bounds({"cudaMemcpy", "source", GiB + 1, 4 * MiB}, buffer).message,
              HasSubstr("1 B past the end of its source: it covers 4 MiB from byte 1"));
  EXPECT_EQ(copy_after_free({"cudaMemcpy", "source", stale.address, 8}, stale).message,
            "the source of cudaMemcpy is a buffer of 1 KiB that was already freed");
}

TEST_F(Pointers, AFreedArgumentIsAnErrorEvenBesideALiveNeighbour) {
  const Launch launch = launch_of(scale_symbol, {stale.address, 1}, at(3));
  const Finding found = must(launch_with(launch, 0));
  EXPECT_EQ(found.message, "scale was given a buffer of 1 KiB that was already freed, as argument 1");
  EXPECT_TRUE(found.certain && found.severity == Severity::error);
  EXPECT_EQ(related(found, "the buffer was freed"), at(2));
  const Finding replayed = must(launch_with(launch, 0, false, at(4)));
  EXPECT_EQ(replayed.stack, at(4));
  EXPECT_EQ(related(replayed, "the kernel was put in the graph"), at(3));
}

TEST_F(Pointers, AFreedPointerThatMayBeInnocentCountsForLess) {
  const std::vector<uint64_t> words{neighbour, stale.address};
  EXPECT_EQ(must(launch_with(launch_of(scale_symbol, {stale.address, 1}, at(3)), 0, true)).severity, Severity::warning);
  EXPECT_EQ(must(launch_with(launch_of("k", {0, stale.address}, at(3), {16}), 0)).severity, Severity::warning);
  EXPECT_FALSE(launch_with(launch_of("k", {0, stale.address}, at(3, "libcublas.so"), {16}), 0));
  EXPECT_THAT(must(launch_with(launch_of("_Z3sumPfS_", words, at(3), {8, 8}), 1)).notes,
              Contains(HasSubstr("may be an end pointer")));
  EXPECT_EQ(must(launch_with(launch_of("_Z4castPiPf", words, at(3), {8, 8}), 1)).severity, Severity::error);
}

TEST_F(Pointers, EightBytesThatAreNotAPointerAreNoWholeArgument) {
  const auto with = [&](const char* symbol, const char* module) {
    return launch_with(launch_of(symbol, {stale.address}, at(3, module), {8}), 0);
  };
  // PyTorch passes a struct of one byte and an int, whose padding holds whatever was on the stack.
  EXPECT_FALSE(with("_Z4copy13StoreWithCast", "libtorch_cuda.so"));
  EXPECT_EQ(must(with("_Z4copyPf", "libtorch_cuda.so")).severity, Severity::error);
  EXPECT_EQ(must(with("_Z4copy4Span", "")).severity, Severity::warning);
  EXPECT_FALSE(with("gemm", "libcublas.so"));
  EXPECT_EQ(must(with("saxpy", "")).severity, Severity::error);
}

// ---- Calls ----

TEST(Misuse, NamesTheEarlierCallThatCausedIt) {
  const StackId cause{1};
  const Finding thread = no_context({"cuMemAlloc", invalid_context}, cause);
  EXPECT_THAT(thread.hint, HasSubstr("cuCtxSetCurrent"));
  EXPECT_EQ(related(thread, "a context was created"), cause);
  EXPECT_EQ(related(no_context({"cuMemAlloc", context_destroyed}, cause), "a context was destroyed"), cause);
  EXPECT_EQ(related(fork_after_init({"cudaMalloc"}, "cuInit", cause), "the parent initialised CUDA with cuInit"),
            cause);
  const Finding capture = capture_conflict({"cudaMallocHost"}, cause, false);
  EXPECT_THAT(capture.message, HasSubstr("another thread is capturing"));
  EXPECT_EQ(related(capture, "the capture began"), cause);
}

TEST(ApiError, IsSilentForProbesAndOnlyANoteFromALibrary) {
  EXPECT_TRUE(is_expected_probe("cudaStreamQuery", not_ready));
  EXPECT_TRUE(is_expected_probe("cuCtxGetDevice", invalid_context));
  EXPECT_TRUE(is_expected_probe("cudaPointerGetAttributes", invalid_value));
  EXPECT_TRUE(is_expected_probe("cudaFree", deinitialized));
  EXPECT_TRUE(is_expected_probe("cudaDeviceEnablePeerAccess", 704));
  EXPECT_FALSE(is_expected_probe("cudaDeviceEnablePeerAccess", 217));
  EXPECT_FALSE(is_expected_probe("cuMemGetInfo", invalid_context));
  EXPECT_FALSE(is_expected_probe("cuModuleGetFunction", 500));

  const FailedCall call{"cuModuleGetFunction", 500, "CUDA_ERROR_NOT_FOUND"};
  const Finding own = api_error(call, {});
  EXPECT_EQ(own.message, "cuModuleGetFunction failed with CUDA_ERROR_NOT_FOUND (500)");
  EXPECT_THAT(own.hint, HasSubstr("mangled"));
  EXPECT_EQ(own.severity, Severity::warning);
  EXPECT_EQ(api_error(call, {.owner = Library::cudnn}).severity, Severity::note);
}

TEST(ApiError, SpeaksOfCallbacksOnlyOnTheDriversThread) {
  EXPECT_TRUE(is_expected_probe("cuMemCreate", not_permitted));
  EXPECT_FALSE(is_expected_probe("cuMemCreate", invalid_value));
  const FailedCall call{"cuMemMap", not_permitted};
  EXPECT_THAT(api_error(call, {}).hint, Not(HasSubstr("callback")));
  EXPECT_THAT(api_error(call, {.is_callback = true}).hint, HasSubstr("callback"));
}

TEST(ErrorCodes, OnlyTheStickyOnesKillAContext) {
  std::vector<int> fatal;
  for (int code = 0; code < 1000; ++code) {
    if (is_fatal(code)) fatal.push_back(code);
  }
  EXPECT_EQ(fatal, (std::vector{214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}));
}

TEST(SizeOverflow, PrintsTheSizeSigned) {
  const Finding negative = must(size_overflow({"cudaMalloc"}, static_cast<uint64_t>(-1294967296LL)));
  EXPECT_EQ(negative.message, "cudaMalloc was asked for -1294967296 bytes: the size is negative");
  EXPECT_THAT(negative.notes, ElementsAre("a 32-bit int turns 3000000000 into this"));
  const Finding difference = must(size_overflow({"cudaMalloc"}, static_cast<uint64_t>(-24)));
  EXPECT_THAT(difference.hint, HasSubstr("subtraction"));
  EXPECT_TRUE(difference.notes.empty());
  EXPECT_THAT(must(size_overflow({"cudaMalloc"}, uint64_t{1} << 60)).message, HasSubstr("has wrapped"));
  EXPECT_FALSE(size_overflow({"cudaMalloc"}, 1024 * GiB));
}

}  // namespace
}  // namespace cudawatch::test
