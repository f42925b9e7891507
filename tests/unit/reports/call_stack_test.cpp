#include "reports/call_stack.h"

#include <gmock/gmock.h>

#include "reports/findings.h"
#include "reports/formats/wording.h"
#include "reports/gate/suppressions.h"

namespace cudawatch {
namespace {

CallStack stack_of(const std::vector<Place>& places, bool is_of_suballocation = false) {
  std::vector<PlaceRef> shared;
  shared.reserve(places.size());
  for (const Place& place : places) shared.push_back(std::make_shared<const Place>(place));
  return CallStack(shared, is_of_suballocation);
}

Place user(const std::string& function, uint32_t line, bool inlined = false) {
  return {.function = function, .file = "/src/add.cu", .line = line, .module = "/bin/app", .inlined = inlined};
}

Place in(Library library, const std::string& function) {
  return {.function = function, .module = "/lib/some.so", .library = library};
}

Place mangled(Place place, const std::string& symbol) {
  place.symbol = symbol;
  return place;
}

const Place runtime = in(Library::cuda, "cudaLaunchKernel");

TEST(CallStack, AKernelsHostSideIsNotTheUsersLine) {
  const Place stub = user("__device_stub__Z3addPi", 14);
  EXPECT_EQ(site_text(stack_of({runtime, stub, mangled(user("add", 2), "_Z3addPi"), user("main", 31)})),
            "add.cu:31 in main");
  EXPECT_EQ(site_text(stack_of({runtime, stub, user("add", 2, true), user("main", 31)})), "add.cu:31 in main");
  EXPECT_EQ(site_text(stack_of({runtime, user("__device_stub__Z1kIfEvPT_", 1),
                                user("__wrapper__device_stub_k<float>", 2), user("k<float>", 1), user("main", 31)})),
            "add.cu:31 in main");
}

TEST(CallStack, ALauncherNamedLikeItsKernelIsTheUsersLine) {
  const Place launcher = mangled(user("add", 20), "_Z3addPii");
  EXPECT_EQ(site_text(stack_of({runtime, user("__device_stub__Z3addPi", 14), launcher, user("main", 31)})),
            "add.cu:20 in add");
}

TEST(CallStack, ASuballocationsLineIsTheOneThatCalledTheAllocator) {
  const auto called_from = [](uint32_t line) {
    return stack_of({user("describe", 5), user("Pool::take", 9), in(Library::system, "std::vector<float>::resize"),
                     user("step<Pool>", line), user("main", 31)},
                    true);
  };
  EXPECT_EQ(site_text(called_from(20)), "add.cu:20 in step<Pool>, via Pool::take");
  EXPECT_NE(called_from(20).origin().call_site, called_from(21).origin().call_site);
  EXPECT_EQ(site_text(stack_of({user("main", 31), in(Library::system, "_start")}, true)), "add.cu:31 in main");
  EXPECT_EQ(site_text(stack_of({in(Library::other, "take"), user("step", 20), user("main", 31)}, true)),
            "add.cu:20 in step, via take");
}

TEST(CallStack, NamesTheLibraryFunctionThatTheUserCalled) {
  const CallStack stack =
      stack_of({runtime, in(Library::cublas, ""), in(Library::cublas, "cublasCreate_v2"), user("main", 7)});
  EXPECT_EQ(site_text(stack), "add.cu:7 in main, via cublasCreate");
  EXPECT_EQ(stack.origin().owner, Library::cublas);
}

TEST(CallStack, ALibrarysOwnThreadIsShownByItsInnermostName) {
  const CallStack stack =
      stack_of({runtime, in(Library::cublas, ""), in(Library::cublas, "cublasCreate"), in(Library::pytorch, "run")});
  EXPECT_EQ(site_text(stack), "cublasCreate (some.so+0x0)");
}

TEST(CallStack, AStepOfTheBackwardPassIsOneSite) {
  const auto through = [](const std::string& step, uint64_t allocator_address) {
    Place allocator = in(Library::pytorch, "c10::cuda::malloc");
    allocator.address = allocator_address;
    return stack_of({runtime, allocator, in(Library::pytorch, "torch::autograd::generated::" + step + "::apply"),
                     in(Library::pytorch, "torch::autograd::Engine::thread_main")});
  };
  const CallStack first_try = through("MmBackward0", 1);
  EXPECT_EQ(site_text(first_try), "MmBackward0 in PyTorch's backward pass");
  EXPECT_EQ(folded_stack(first_try)[0].text, "... 1 frame in PyTorch");
  EXPECT_EQ(first_try.origin().call_path, through("MmBackward0", 2).origin().call_path);
  EXPECT_NE(first_try.origin().call_site, through("PowBackward0", 1).origin().call_site);
}

TEST(CallStack, AnInlinedHelperDoesNotMergeItsCallers) {
  const CallStack first = stack_of({runtime, user("helper", 5, true), user("main", 10)});
  const CallStack second = stack_of({runtime, user("helper", 5, true), user("main", 11)});
  EXPECT_NE(first.origin().call_site, second.origin().call_site);
  EXPECT_EQ(site_text(first), "add.cu:5 in helper, called from add.cu:10 in main");
}

TEST(CallStack, TheCopiesOfAnUnrolledLoopAreOneSite) {
  Place copy = user("main", 10);
  copy.address = 0x99;
  EXPECT_EQ(stack_of({runtime, user("main", 10)}).origin().call_site, stack_of({runtime, copy}).origin().call_site);
}

TEST(CallStack, CallsInAStrippedProgramStayApart) {
  const auto at = [](uint64_t address) { return Place{.module = "/bin/app", .address = address}; };
  EXPECT_NE(stack_of({at(0x10), at(0x20)}).origin().call_site, stack_of({at(0x10), at(0x30)}).origin().call_site);
  EXPECT_EQ(site_text(stack_of({at(0x10)})), "app+0x10");
}

TEST(CallStack, FoldsAllButTheUsersFrames) {
  std::vector<std::string> lines;
  for (const StackLine& line :
       folded_stack(stack_of({runtime, in(Library::pytorch, "a"), in(Library::pytorch, "b"), user("step", 3),
                              in(Library::interpreter, "eval"), user("main", 9), in(Library::system, "start")}))) {
    lines.push_back(line.text);
  }
  EXPECT_THAT(lines, testing::ElementsAre("... 2 frames in PyTorch", "step at /src/add.cu:3",
                                          "... 1 frame in interpreter", "main at /src/add.cu:9"));
}

TEST(CallStack, AReportSaysHowToGetMissingLines) {
  const auto remarks_for = [](const Place& place) {
    return remarks({.findings = {{.stack = std::make_shared<const CallStack>(stack_of({runtime, place}))}}});
  };
  EXPECT_THAT(remarks_for(user("main", 0)), testing::ElementsAre(testing::EndsWith("-g and do not strip: app")));
  EXPECT_THAT(remarks_for(user("main", 7)), testing::IsEmpty());
}

TEST(GeneratedSuppression, DoesNotDependOnInlining) {
  for (bool inlined : {true, false}) {
    const CallStack stack = stack_of({runtime, user("load", 4, inlined), user("main", 6)});
    EXPECT_EQ(suppression_for({make_finding(Rule::leak, ""), std::make_shared<const CallStack>(stack)}), "leak:load");
  }
}

TEST(Fingerprint, SurvivesRebuildsAndShiftedLines) {
  Finding finding = make_finding(Rule::leak, "1 MiB");
  const std::string before = fingerprint_of(finding, stack_of({runtime, user("(anonymous namespace)::load", 10)}));
  finding.message = "2 MiB";
  const Place moved{
      .function = "load", .file = "/ci/7/add.cu", .line = 50, .module = "/ci/app2", .address = 9, .inlined = true};
  EXPECT_EQ(fingerprint_of(finding, stack_of({moved, user("main", 1)})), before);
  EXPECT_NE(fingerprint_of(finding, stack_of({user("save", 10)})), before);
  finding.topic = "pinned";
  EXPECT_NE(fingerprint_of(finding, stack_of({user("load", 10)})), before);
}

}  // namespace
}  // namespace cudawatch
